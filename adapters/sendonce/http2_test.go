package sendonce_test

import (
	"crypto/tls"
	"encoding/binary"
	"io"
	"net/http"
	"net/http/httptest"
	"sync/atomic"
	"testing"

	"github.com/sekali-go/sekali/adapters/sendonce"
)

// Frame types, flags and error codes, from RFC 9113.
const (
	frameHeaders, frameReset, frameSettings, frameGoAway = 1, 3, 4, 7
	endStream, endHeaders                                = 1, 4
	protocolError, refusedStream                         = 1, 7
)

func frame(kind, flags byte, stream uint32, payload ...byte) []byte {
	head := binary.BigEndian.AppendUint32([]byte{0, 0, byte(len(payload)), kind, flags}, stream)
	return append(head, payload...)
}

// refuseFirst speaks just enough HTTP/2 to count requests, meet the first with a
// frame that net/http's own server cannot be made to send, and answer the rest.
func refuseFirst(copies *atomic.Int32, refusal func(stream uint32) []byte) *httptest.Server {
	server := httptest.NewUnstartedServer(nil)
	server.Config.TLSNextProto = map[string]func(*http.Server, *tls.Conn, http.Handler){
		"h2": func(_ *http.Server, conn *tls.Conn, _ http.Handler) {
			const prefaceLength, status200 = 24, 0x88
			_, _ = io.CopyN(io.Discard, conn, prefaceLength)
			_, _ = conn.Write(frame(frameSettings, 0, 0))
			for head := make([]byte, 9); ; {
				if _, err := io.ReadFull(conn, head); err != nil {
					return
				}
				_, _ = io.CopyN(io.Discard, conn, int64(binary.BigEndian.Uint32(head)>>8))
				switch stream := binary.BigEndian.Uint32(head[5:]); {
				case head[3] != frameHeaders:
				case copies.Add(1) == 1:
					_, _ = conn.Write(refusal(stream))
				default:
					_, _ = conn.Write(frame(frameHeaders, endStream|endHeaders, stream, status200))
				}
			}
		},
	}
	return server
}

func TestRefusedStreamIsSentOnce(t *testing.T) {
	for name, refusal := range map[string]func(uint32) []byte{
		"REFUSED_STREAM": func(stream uint32) []byte { return frame(frameReset, 0, stream, 0, 0, 0, refusedStream) },
		"PROTOCOL_ERROR": func(stream uint32) []byte { return frame(frameReset, 0, stream, 0, 0, 0, protocolError) },
		"GOAWAY":         func(uint32) []byte { return frame(frameGoAway, 0, 0, make([]byte, 8)...) },
	} {
		for bodyName, body := range bodies {
			t.Run(name+"/"+bodyName, func(t *testing.T) {
				var copies atomic.Int32
				server := refuseFirst(&copies, refusal)
				trusted := startTLS(t, server)

				plain := server.Client()
				defer plain.CloseIdleConnections()
				_, err := send(t.Context(), plain, http.MethodPost, server.URL, body())
				if got := copies.Swap(0); got != 2 {
					t.Errorf("a plain client sent %d copies (%v), want 2", got, err)
				}

				client := patient(t, sendonce.Config{TLS: trusted, HTTP2: true})
				_, err = send(t.Context(), client, http.MethodPost, server.URL, body())
				wantMaybeSent(t, err)
				if got := copies.Load(); got != 1 {
					t.Errorf("sent %d copies, want 1", got)
				}
			})
		}
	}
}
