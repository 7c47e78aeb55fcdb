package statement

import "time"

// Every limit on the shape of a statement. Replays depend on them, so a later
// release may raise one and may never lower it.
const (
	// MaxStatementBytes bounds a statement about a change set.
	MaxStatementBytes = 128 << 20
	// MaxRequestBytes bounds every other statement, and a guest's request.
	MaxRequestBytes = 1 << 20
	// MaxSignatureBytes has room for a 16,384-bit RSA key and its signature.
	MaxSignatureBytes = 8 << 10
	// MaxRecordBytes allows for a statement whose every byte needs an escape.
	MaxRecordBytes = 2*MaxStatementBytes + 1<<20

	// MaxIDBytes bounds ids and the names of roles, actions, entries and sessions.
	MaxIDBytes = 128
	// MaxNameBytes bounds display names, key comments and resources.
	MaxNameBytes = 1 << 10
	// MaxReasonBytes bounds a reason or a comment.
	MaxReasonBytes = 64 << 10
	// MaxPolicyBytes bounds one policy's Cedar text.
	MaxPolicyBytes = 64 << 10

	// MaxChanges bounds one change set.
	MaxChanges = 1_000_000
	// MaxApprovals bounds a quorum, and the approvals of a policy or an entry.
	MaxApprovals = 100
	// MaxRoles bounds the roles of one account.
	MaxRoles = 1024
	// MaxParams bounds a request's parameters.
	MaxParams = 256
	// MaxFrames bounds the frames of one ingest statement.
	MaxFrames = 256

	// ClockSkew is how far a signer's clock may differ from the store's.
	ClockSkew = 5 * time.Minute
	// MaxLifetime bounds the time from a statement's issue to its expiry.
	MaxLifetime = 7 * 24 * time.Hour
)
