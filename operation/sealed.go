package operation

// Sealed is what the store holds of a record that has an encrypted payload. It is
// never changed once a record points to it.
type Sealed struct {
	Request, Result []byte
	Fingerprint     Fingerprint
	// Err matches [ErrUnreadable] if this process cannot decrypt them. The record
	// then has no Request, Result or Fingerprint.
	Err error
}

// Unreadable reports, as [ErrUnreadable], that the record's Request and Result are
// missing only because this process cannot decrypt them. All else of it is sound.
func (r *Record) Unreadable() error {
	if r.Sealed == nil {
		return nil
	}
	return r.Sealed.Err
}

// needsPayloads reports whether an event may rest on a record's payloads or
// replace them, so that an unreadable record has to refuse it.
func needsPayloads(e Event) bool {
	switch e.(type) {
	case Cancel, Hint, HookRan, HookFailed:
		return false
	}
	return true
}
