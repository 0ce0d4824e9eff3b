package main

import (
	"bytes"
	"fmt"
)

// chart draws a group of bars for each heat. The heats of one workload and store
// share a scale. It has its own background, so it reads on any page, and follows
// the reader's colour scheme.
func chart(heats [][]line) []byte {
	const width, labels, longest, row = 640, 110, 440, 18
	fastest := map[string]float64{}
	for _, lines := range heats {
		for _, l := range lines {
			fastest[l.Workload+l.Store] = max(fastest[l.Workload+l.Store], l.OpsPerSec)
		}
	}
	var body bytes.Buffer
	y := 0
	for _, lines := range heats {
		y += row + 8
		callers := fmt.Sprint(lines[0].Callers, " callers")
		if lines[0].Callers == 1 {
			callers = "1 caller"
		}
		fmt.Fprintf(&body, `<text x="12" y="%d" font-weight="600">%s on %s, %s: operations a second</text>`+"\n", y, lines[0].Workload, lines[0].Store, callers)
		for _, l := range lines {
			y += row
			length := max(1, l.OpsPerSec/fastest[l.Workload+l.Store]*longest)
			fmt.Fprintf(&body, `<text x="%d" y="%d" text-anchor="end">%s</text><rect class="%[3]s" x="%d" y="%d" width="%.1f" height="13" rx="2"/><text x="%.1f" y="%[2]d">%.0[8]f</text>`+"\n",
				labels-8, y, l.System, labels, y-11, length, labels+length+6, l.OpsPerSec)
		}
	}
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img" font-family="system-ui, sans-serif" font-size="13">
<title>Operations a second</title>
<style>
text { fill: #1f2328 } rect { fill: #8c959f } .sekali { fill: #0969da } .page { fill: #fff }
@media (prefers-color-scheme: dark) { text { fill: #e6edf3 } .sekali { fill: #4493f8 } .page { fill: #0d1117 } }
</style>
<rect class="page" width="%[1]d" height="%[2]d" rx="6"/>
%[3]s</svg>
`, width, y+row, body.Bytes())
}
