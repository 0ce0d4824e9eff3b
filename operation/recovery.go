package operation

import "time"

// Recovery is a period after the database may have lost operations, as in a restore.
// A key that looks new may then have been paid, so the engine asks the provider
// before it sends. The times are on the database's clock.
type Recovery struct {
	Active bool
	// Since and Until bound the latest recovery, and stay after it has ended. Both are
	// zero if there has been none. Until alone is zero if it lasts until it is ended.
	Since, Until time.Time
	Cause        RecoveryCause
	// Survived is when the newest record that survived was created. It is zero if
	// none did, or if that is not known.
	Survived time.Time
	// TrustedSince is when this process opened the store, or last found it again after
	// losing it. What was stored earlier may have changed without its knowledge.
	TrustedSince time.Time
}

// RecoveryCause is the code for what started a recovery.
type RecoveryCause string

// The causes of a recovery.
const (
	// RecoveryManual is an operator's word.
	RecoveryManual RecoveryCause = "manual"
	// RecoveryAdopted means that an empty database took the place of a lost one.
	RecoveryAdopted RecoveryCause = "adopted"
	// RecoveryRestored means that the tables are a copy of those that were in use.
	RecoveryRestored RecoveryCause = "restored"
	// RecoveryFailover means that PostgreSQL is on another timeline, as it is after
	// the promotion of a standby or a point-in-time recovery.
	RecoveryFailover RecoveryCause = "failover"
	// RecoveryLostWrite means that the database lacks a write that it had acknowledged.
	RecoveryLostWrite RecoveryCause = "lost-write"
)
