package midtrans

import (
	"crypto/sha512"
	"encoding/json"
	"fmt"
	"testing"
	"unicode/utf8"
)

func FuzzOnlyASignedNotificationIsRead(f *testing.F) {
	const key = "server-key"
	sign := func(text string) string { return fmt.Sprintf("%x", sha512.Sum512([]byte(text+key))) }
	f.Add([]byte(`{"order_id":"a","status_code":"200","gross_amount":"1.00","signature_key":"` + sign("a2001.00") + `","refunds":[{"refund_key":"r"}]}`))
	f.Add([]byte(`{"order_id":"a","order_id":"b","signature_key":"` + sign("a") + `"}`))
	f.Add([]byte(`{"order_id":"a","signature_key":""}`))
	f.Add([]byte(`null`))
	f.Fuzz(func(t *testing.T, body []byte) {
		if mentions, err := readNotification(body, key); err == nil {
			var members map[string]json.RawMessage
			err := json.Unmarshal(body, &members)
			get := func(name string) (text string) { _ = json.Unmarshal(members[name], &text); return text }
			if err != nil || get("signature_key") != sign(get("order_id")+get("status_code")+get("gross_amount")) {
				t.Fatalf("%q was accepted", body)
			}
			if mentions[0].Reference != get("order_id") || len(mentions) > 2+maxHintedRefunds {
				t.Fatalf("%q mentions %v", body, mentions)
			}
		}

		if order := string(body); utf8.ValidString(order) {
			signed, _ := json.Marshal(map[string]string{"order_id": order, "status_code": "200", "signature_key": sign(order + "200")})
			if mentions, err := readNotification(signed, key); err != nil || mentions[0].Reference != order {
				t.Fatalf("%q gave %v, %v", signed, mentions, err)
			}
			if _, err := readNotification(signed, key+"2"); err == nil {
				t.Fatalf("%q was accepted under another key", signed)
			}
		}
	})
}
