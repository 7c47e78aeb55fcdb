package statement

import "time"

// Every limit on the shape of a statement. Replays depend on them, so a later
// release may raise one and may never lower it.
const (
	// MaxChangeBytes bounds a statement that proposes a change set.
	MaxChangeBytes = 64 << 20
	// MaxRequestBytes bounds every other statement, and a guest's request.
	MaxRequestBytes = 1 << 20
	// voteRoom is what a vote may add to the subject that it repeats, escapes
	// included, so that whatever can be asked can be rejected.
	voteRoom = 7 << 20
	// MaxStatementBytes bounds any statement.
	MaxStatementBytes = MaxChangeBytes + voteRoom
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
	// MaxSettingBytes bounds the value of a setting.
	MaxSettingBytes = 8 << 10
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
	// MaxInputs bounds a command's inputs, and MaxAttachments a request's attachments.
	MaxInputs      = 128
	MaxAttachments = 16
	// MaxDisabledNames is how many of a snapshot's disabled files its request names.
	MaxDisabledNames = 32
	// MaxFrames bounds the frames of one ingest statement.
	MaxFrames = 256
	// MaxBatchTokens bounds what those frames expand to, together.
	MaxBatchTokens = 1 << 20

	// MaxUses bounds the uses that an approval can name, and MaxLasting its time.
	MaxUses    = 1_000_000
	MaxLasting = 90 * 24 * time.Hour

	// ClockSkew is how far a signer's clock may differ from the store's.
	ClockSkew = 5 * time.Minute
	// MaxLifetime bounds the time from a statement's issue to its expiry.
	MaxLifetime = 7 * 24 * time.Hour
)
