package stripe

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"
)

func FuzzOnlyAFreshSignatureOfTheBodyIsAccepted(f *testing.F) {
	// TIME and SIGNATURE stand for a time that is off by some hours, and its right signature.
	event := []byte(`{"type":"refund.updated","data":{"object":{"object":"refund","status":"succeeded","metadata":{}}}}`)
	f.Add("t=TIME,v1=SIGNATURE", int8(0), event)
	f.Add("t=TIME,v1=00,v1=SIGNATURE,v0=zz", int8(1), event)
	f.Add("t=TIME,v1=SIGNATURE", int8(-1), []byte(`[]`))
	f.Add("t=TIME,v0=SIGNATURE", int8(0), []byte(`{"data":{"object":{"id":1}}}`))
	f.Add("t=9223372036854775807,v1=", int8(0), []byte(`{`))
	v := verifier{secrets: []string{"whsec_old", "whsec_new"}, tolerance: 30 * time.Minute}
	f.Fuzz(func(t *testing.T, pattern string, hours int8, body []byte) {
		at := strconv.FormatInt(time.Now().Add(time.Duration(hours)*time.Hour).Unix(), 10)
		mac := hmac.New(sha256.New, []byte("whsec_new"))
		fmt.Fprintf(mac, "%s.%s", at, body)
		signature := fmt.Sprintf("%x", mac.Sum(nil))

		header := strings.NewReplacer("TIME", at, "SIGNATURE", signature).Replace(pattern)
		if v.accepts(header, body) && (hours != 0 || !strings.Contains(header, "v1="+signature) || !strings.Contains(header, at)) {
			t.Fatalf("%q was accepted, %d hours off", pattern, hours)
		}
		if v.accepts(header, append(body[:len(body):len(body)], ' ')) {
			t.Fatalf("%q was accepted for another body", pattern)
		}
		if v.accepts("t="+at+",v1="+signature, body) != (hours == 0) {
			t.Fatalf("a right signature that is %d hours off was judged wrongly", hours)
		}
		if _, err := mentions(body); (err == nil) != json.Valid(body) {
			t.Fatalf("%q: error = %v", body, err)
		}
	})
}
