package cli

import (
	"strings"
	"testing"
)

func TestRedactPreviewsThenErasesAndARunSaysSo(t *testing.T) {
	each(t, func(f *fixture) {
		file := strings.NewReplacer("order:1", "ann", "order:2", "ann").Replace(payment(1, "paid") + payment(2, "pending") + payment(3, "declined"))
		f.run(exitUnsettled, file, "--wait", "0")
		ops, bySubject := f.list(), []string{"ops", "redact", "--scope", "shop", "--subject", "ann"}

		f.sekali(exitRefused, bySubject...).says("pay-1 would-redact", "pay-2 left it is pending", "nothing was changed")
		f.sekali(exitOK, "ops", "show", ops["pay-1"].ID, "--payloads").says(cardNumber)
		f.sekali(exitRefused, append(bySubject, "--erase")...).says("pay-1 redacted", "redacted 1 operation", "1 of 2 cannot be redacted yet")
		f.sekali(exitOK, "ops", "redact", "--scope", "shop", "--key", "pay-1", "--erase", "--json").says(`"action":"already-redacted"`)
		f.sekali(exitOK, "ops", "redact", ops["pay-3"].Reference, "--erase").says("failed/declined pay-3 redacted")
		if shown := f.sekali(exitOK, "ops", "show", ops["pay-1"].ID, "--payloads").says("redacted"); strings.Contains(shown.String(), cardNumber) {
			f.Errorf("it is still shown:\n%s", shown)
		}
		f.sekali(exitOK, "ops", "list", "pay-1", "--scope", "shop", "--json").says(`"result":null`, `"redacted":true`)
		f.sekali(exitRefused, "ops", "check", ops["pay-1"].ID).says("a lookup needs its request")
		f.sekali(exitUnsettled, f.runArgs(file, "--wait", "0")...).says("committed 1 declined 1", "redacted, so not compared 2")
		f.wantLedger(3, 1)

		f.sekali(exitNotFound, "ops", "redact", "--scope", "shop", "--key", "never")
		for _, vague := range []string{"", "--scope shop", "--key pay-2", "--scope shop --key=", "pay-2"} {
			f.sekali(exitBadInput, strings.Fields("ops redact --erase "+vague)...)
		}
	})
}

func TestKeysAreRotatedThroughTheConfigAndNeverPrinted(t *testing.T) {
	const (
		oldKey = "{id: old, secret: MDEyMzQ1Njc4OWFiY2RlZmdoaWprbG1ub3BxcnN0dXY=}"
		newKey = "{id: new, secret: MDEyMzQ1Njc4OUFCQ0RFRkdISUpLTE1OT1BRUlNUVVY=}"
	)
	each(t, func(f *fixture) {
		use := func(keys string) { f.configure(); f.extend("encryption_keys: [%s]", keys) }
		use(oldKey)
		f.run(exitOK, payments(1))
		id := f.list()["pay-1"].ID

		use(newKey)
		s := f.run(exitUnsettled, payments(2), "--concurrency", "1")
		want(f, "run", s.statuses()+s.Stopped, "1:error")
		want(f, "the other line", s.Committed, 1)
		f.sekali(exitOK, "ops", "show", id).says("committed", `key "old"`)
		f.sekali(exitOK, "ops", "list", id, "--json").says(`"state":"committed"`, `"unreadable":true`)
		f.sekali(exitFailure, "ops", "show", id, "--payloads").says(`key "old"`)
		f.sekali(exitFailure, "ops", "reencrypt").says("left 1", `key "old"`)

		use(newKey + ", " + oldKey)
		f.sekali(exitOK, "ops", "reencrypt").says("rewritten 1 unchanged 1 left 0")
		use(newKey)
		want(f, "replayed", f.run(exitOK, payments(2)).Replayed, 2)
		f.wantLedger(2, 2)

		for keys, says := range map[string]string{
			newKey + ", " + oldKey:      "encryption keys new, old",
			"":                          "needs at least one key",
			newKey + ", " + newKey:      `encryption_keys[1]: engine: two encryption keys have the id "new"`,
			"{id: k, secret: MDEyMzQ1}": "32 random bytes in base64",
			strings.Replace(newKey, "new", "MDEyMzQ1Njc4OUFCQ0RFRkdISUpLTE1O", 1): "1 to 24 letters",
		} {
			use(keys)
			c := f.start("config", "check")
			if <-c.done; strings.Contains(c.says(says).String(), "MDEy") {
				f.Errorf("a key is printed:\n%s", c)
			}
		}
	})
}
