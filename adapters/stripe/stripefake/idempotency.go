package stripefake

import (
	"net/http"
	"time"
)

const keyLifetime = 24 * time.Hour

type usedKey struct {
	request string
	at      time.Time
	answer  *reply // Nil while the first request runs.
}

// once runs work under the call's idempotency key, and stores what it answers,
// a 500 too. The caller holds the lock.
func (s *Server) once(c call, work func() reply) reply {
	if c.idempotencyKey == "" {
		return work()
	}
	if len(c.idempotencyKey) > 255 {
		return invalid(http.StatusBadRequest, "", "", "The idempotency key is too long.")
	}
	name, request := [2]string{c.account, c.idempotencyKey}, string(c.Step)+" "+c.ID+" "+c.Form.Encode()
	used := s.keys[name]
	switch {
	case used == nil || s.cfg.Now().Sub(used.at) >= keyLifetime:
		used = &usedKey{request: request, at: s.cfg.Now()}
		s.keys[name] = used
		used.answer = new(work())
		return *used.answer
	case used.answer == nil:
		return failure(http.StatusConflict, object{
			"type": "idempotency_error", "code": "idempotency_key_in_use", "message": "Another request is using " + c.idempotencyKey,
		})
	case used.request != request:
		return failure(http.StatusBadRequest, object{
			"type": "idempotency_error", "message": c.idempotencyKey + " was first used with other parameters.",
		})
	}
	answer := *used.answer
	answer.replayed = true
	return answer
}
