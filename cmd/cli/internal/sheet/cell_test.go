package sheet

import (
	"errors"
	"testing"
)

func TestANumberIsReadOnlyIfItCanBeReadInOneWay(t *testing.T) {
	for _, c := range []struct {
		cell, mark, want string
		err              error
	}{
		{cell: "1500", want: "1500"}, {cell: "0012", want: "12"}, {cell: "+5", want: "5"}, {cell: "−5", want: "-5"},
		{cell: "1500.50", want: "1500.50"}, {cell: "1500,5", want: "1500.5"}, {cell: ".5", want: "0.5"},
		{cell: "1,500.00", want: "1500.00"}, {cell: "1.500,00", want: "1500.00"}, {cell: "1\u00a0500,00", want: "1500.00"},
		{cell: "1'500", want: "1500"}, {cell: "1.500.000", want: "1500000"}, {cell: "12,34,567", want: "1234567"},
		{cell: "0.500", want: "0.500"}, {cell: "1500,000", want: "1500.000"}, {cell: "9007199254740993.01", want: "9007199254740993.01"},
		{cell: "1.500", err: errTwoWays}, {cell: "999,500", err: errTwoWays},
		{cell: "1.500", mark: ".", want: "1.500"}, {cell: "1.500", mark: ",", want: "1500"}, {cell: "1.50", mark: ",", err: errOtherMark},
		{cell: "1.2E+15", err: errScientific}, {cell: "1,2E+15", err: errScientific}, {cell: "#VALUE!", err: errFormula}, {cell: "######", err: errFormula},
		{cell: "1,50,0", err: errNoNumber}, {cell: "15 00", err: errNoNumber}, {cell: "$5", err: errNoNumber}, {cell: "5k", err: errNoNumber},
		{cell: "1e3", err: errNoNumber}, {cell: "-", err: errNoNumber}, {cell: "", err: errNoNumber},
	} {
		if got, err := Number(c.cell, c.mark); got != c.want || !errors.Is(err, c.err) {
			t.Errorf("Number(%q, %q) = %q, %v; want %q, %v", c.cell, c.mark, got, err, c.want, c.err)
		}
	}
}

func TestTextLosesOnlyASpreadsheetsMarks(t *testing.T) {
	for cell, want := range map[string]string{
		"0012": "0012", "'0012": "0012", `="0012"`: "0012", "'+62811": "+62811", "'t Hooft": "'t Hooft", "12E4": "12E4", "#12": "#12",
	} {
		if got, err := Text(cell); got != want || err != nil {
			t.Errorf("Text(%q) = %q, %v; want %q", cell, got, err, want)
		}
	}
}
