package middleware

import (
	"bytes"
	"encoding/json"
	"mime/multipart"
	"net/http"
	"net/http/httptest"
	"reflect"
	"testing"

	"github.com/sekali-go/sekali/internal/fingerprint"
)

func FuzzAStoredResponseIsReplayedByteForByte(f *testing.F) {
	f.Add(uint16(1), "/orders/1", []byte(`{"id":"<1>"}`), uint16(100))
	f.Add(uint16(302), "caf\xe9", []byte("\x1f\x8b\x00\xff"), uint16(2000))
	f.Add(uint16(0), "\u2028", []byte("\x00\x01\ufffd"), uint16(60))
	f.Fuzz(func(t *testing.T, status uint16, value string, body []byte, limit uint16) {
		res := response{Status: 200 + int(status)%800, Header: map[string][]text{"Link": {text(value), ""}}, Body: text(body)}
		var stored bytes.Buffer
		encoder := json.NewEncoder(&stored)
		encoder.SetEscapeHTML(false)
		var loaded response
		if err := encoder.Encode(res); err != nil || json.Unmarshal(stored.Bytes(), &loaded) != nil {
			t.Fatalf("%+v was not stored and read back: %v", res, err)
		}
		if fits := res.fits(int(limit)); fits != (stored.Len() <= int(limit)) {
			t.Fatalf("%d bytes fit in %d: %t", stored.Len(), limit, fits)
		}
		w := httptest.NewRecorder()
		loaded.replay(w, httptest.NewRequest(http.MethodPost, "/", nil))
		if w.Code != res.Status || !bytes.Equal(w.Body.Bytes(), body) || !reflect.DeepEqual(w.Header()["Link"], []string{value, ""}) {
			t.Fatalf("%+v was replayed as %d %q %q", res, w.Code, w.Header(), w.Body)
		}
	})
}

func FuzzAnyResultThatIsAcceptedCanBeReplayed(f *testing.F) {
	for _, seed := range []string{
		`{"status":201,"header":{"Link":["a",{"base64":"/w=="}]},"body":"ok"}`, `{"status":200,"too_large":true}`,
		`{"status":200,"header":{"Content-Encoding":["gzip"]},"body":{"base64":"H4sI"}}`, `{"status":99}`, `{"status":200,"body":{}}`, `null`,
	} {
		f.Add([]byte(seed))
	}
	f.Fuzz(func(t *testing.T, result []byte) {
		var res response
		if json.Unmarshal(result, &res) != nil {
			return
		}
		w := httptest.NewRecorder()
		res.replay(w, httptest.NewRequest(http.MethodPost, "/", nil))
		if !res.TooLarge && (w.Code != res.Status || w.Code < http.StatusOK) {
			t.Fatalf("%q was replayed with the status %d", result, w.Code)
		}
		if !res.TooLarge && res.Header["Content-Encoding"] == nil && w.Body.String() != string(res.Body) {
			t.Fatalf("%q was replayed with the body %q", result, w.Body)
		}
	})
}

func fuzzDigest(target, contentType string, body []byte) string {
	r := &http.Request{Method: http.MethodPost, RequestURI: target, Header: http.Header{"Content-Type": {contentType}}}
	r.URL = httptest.NewRequest(http.MethodPost, "/", nil).URL
	return describe(r, body, nil).Digest
}

func FuzzADigestTellsRequestsApart(f *testing.F) {
	f.Add("application/json", []byte(`{"a":1,"b":2}`), []byte(`{"b":2, "a":1}`))
	f.Add("text/plain; charset=utf-8", []byte("a"), []byte("a\n"))
	f.Add("multipart/form-data; boundary=x", []byte("--x\r\nA: b\r\n\r\nv\r\n--x--\r\n"), []byte("--x\r\n\r\ncut"))
	f.Fuzz(func(t *testing.T, contentType string, a, b []byte) {
		digest := fuzzDigest("/pay", contentType, a)
		if digest != fuzzDigest("/pay", contentType, a) || digest == fuzzDigest("/pay?", contentType, a) {
			t.Fatalf("the digest of %q as %q varies, or ignores the target", a, contentType)
		}
		same := bytes.Equal(a, b)
		if (fuzzDigest("/pay", "text/plain", a) == fuzzDigest("/pay", "text/plain", b)) != same {
			t.Fatalf("%q and %q are not compared as bytes", a, b)
		}

		printA, errA := fingerprint.New("", a, nil)
		printB, errB := fingerprint.New("", b, nil)
		sameJSON := same || errA == nil && errB == nil && printA == printB
		if (fuzzDigest("/pay", "application/json", a) == fuzzDigest("/pay", "application/json", b)) != sameJSON {
			t.Fatalf("%q and %q are not compared as JSON", a, b)
		}

		// Each form gets a random boundary.
		form := func(parts ...[]byte) string {
			var body bytes.Buffer
			w := multipart.NewWriter(&body)
			for _, part := range parts {
				_ = w.WriteField("field", string(part))
			}
			_ = w.Close()
			return fuzzDigest("/pay", w.FormDataContentType(), body.Bytes())
		}
		if both := form(a, b); both != form(a, b) || (both == form(b, a)) != same || both == form(append(bytes.Clone(a), b...)) {
			t.Fatalf("%q and %q are not compared as parts", a, b)
		}
	})
}
