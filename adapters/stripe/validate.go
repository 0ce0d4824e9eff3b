package stripe

import (
	"cmp"
	"errors"
	"fmt"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/sekali-go/sekali/engine"
)

// The metadata keys that the adapter sets.
const (
	ReferenceKey = "sekali_reference"
	SubjectKey   = "sekali_subject"
	// CaptureKey is a PaymentIntent's, and holds the reference of its capture.
	CaptureKey = "sekali_capture"
)

const (
	maxAmount       = 999_999_999_999
	maxMetadataKeys = 50 - 2 // Stripe's limit, less the adapter's keys.
)

var idShape = regexp.MustCompile(`^[A-Za-z0-9_]{1,255}$`)

// isID also refuses a client secret, which starts with its intent's id.
func isID(id, prefix string) bool {
	return len(id) > len(prefix) && strings.HasPrefix(id, prefix) && idShape.MatchString(id) && !strings.Contains(id, "_secret_")
}

// currencies are the ISO 4217 codes of money in use, and the older ones that
// stripe-go still lists. Which of them an account can charge depends on its country.
var currencies = strings.Fields(`
	aed afn all amd ang aoa ars aud awg azn bam bbd bdt bgn bhd bif bmd bnd bob brl bsd btn bwp byn bzd cad cdf chf clp cny cop
	crc cup cve czk djf dkk dop dzd eek egp ern etb eur fjd fkp gbp gel ghs gip gmd gnf gtq gyd hkd hnl hrk htg huf idr ils inr
	iqd irr isk jmd jod jpy kes kgs khr kmf kpw krw kwd kyd kzt lak lbp lkr lrd lsl ltl lvl lyd mad mdl mga mkd mmk mnt mop mro
	mru mur mvr mwk mxn myr mzn nad ngn nio nok npr nzd omr pab pen pgk php pkr pln pyg qar ron rsd rub rwf sar sbd scr sdg sek
	sgd shp sle sll sos srd ssp std stn svc syp szl thb tjs tmt tnd top try ttd twd tzs uah ugx usd uyu uzs vef ves vnd vuv wst
	xaf xcd xcg xof xpf yer zar zmw zwg`)

func checkCurrency(currency string) error {
	if !slices.Contains(currencies, strings.ToLower(currency)) {
		return errors.New("currency must be a three-letter ISO code, such as usd")
	}
	return nil
}

// checkCharge refuses what no account can charge. Outside usd, the least and the
// most depend on the account and the method, so Stripe decides.
func checkCharge(amount int64, currency string) error {
	if strings.EqualFold(currency, "usd") && (amount < 50 || amount > 99_999_999) {
		return errors.New("amount must be from 50 to 99999999 in usd, which counts cents")
	}
	return checkMoney(amount, currency)
}

func checkMoney(amount int64, currency string) error {
	switch err := checkCurrency(currency); {
	case err != nil:
		return err
	case amount < 1 || amount > maxAmount:
		return fmt.Errorf("amount must be from 1 to %d, in the currency's smallest unit", maxAmount)
	case strings.EqualFold(currency, "isk") && amount%100 != 0:
		return errors.New("amount must be a multiple of 100 in isk")
	}
	return nil
}

func checkMetadata(metadata map[string]string) error {
	if len(metadata) > maxMetadataKeys {
		return fmt.Errorf("metadata has %d keys, and the limit is %d", len(metadata), maxMetadataKeys)
	}
	for key, value := range metadata {
		switch {
		case key == ReferenceKey || key == SubjectKey || key == CaptureKey:
			return fmt.Errorf("metadata.%s is set by the adapter, so leave it out", key)
		case !utf8.ValidString(key) || !utf8.ValidString(value):
			return errors.New("metadata must be UTF-8")
		case utf8.RuneCountInString(key) > 40:
			return errors.New("metadata has a key of over 40 characters")
		case utf8.RuneCountInString(value) > 500:
			return errors.New("metadata has a value of over 500 characters")
		}
	}
	return nil
}

func checkLength(name, value string, limit int) error {
	if utf8.RuneCountInString(value) > limit {
		return fmt.Errorf("%s is over %d characters long", name, limit)
	}
	return nil
}

// checkChoice lets an empty value pass.
func checkChoice(name, value string, choices ...string) error {
	if value != "" && !slices.Contains(choices, value) {
		return fmt.Errorf("%s must be one of %s", name, strings.Join(choices, ", "))
	}
	return nil
}

// checkPart checks an amount that may be left out, which then means all.
func checkPart(name string, amount *int64) error {
	if amount != nil && (*amount < 1 || *amount > maxAmount) {
		return fmt.Errorf("%s must be from 1 to %d, or left out to take all that remains", name, maxAmount)
	}
	return nil
}

// checkID lets an empty value pass.
func checkID(name, id, prefix string) error {
	if id != "" && !isID(id, prefix) {
		return fmt.Errorf("%s must be an id of Stripe's, such as %s123", name, cmp.Or(prefix, "ab_"))
	}
	return nil
}

// checkURL lets an empty value pass.
func checkURL(name, text string) error {
	if u, err := url.Parse(text); text != "" && (err != nil || !u.IsAbs()) {
		return fmt.Errorf("%s must be an absolute URL", name)
	}
	return nil
}

// matchMoney names what differs between a request's money and an answer's.
func matchMoney(amount int64, currency string, foundAmount int64, foundCurrency string) error {
	switch {
	case foundAmount != amount:
		return differs("amount", foundAmount == 0)
	case !strings.EqualFold(foundCurrency, currency):
		return differs("currency", foundCurrency == "")
	}
	return nil
}

// differs is Match's error about a field.
func differs(field string, missing bool) error {
	if missing {
		return fmt.Errorf("%w: %s", engine.ErrFieldMissing, field)
	}
	return errors.New(field)
}
