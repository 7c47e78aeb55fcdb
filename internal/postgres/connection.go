package postgres

import (
	"context"
	"errors"

	"github.com/jackc/pgx/v5/pgconn"
)

// An unfit names what keeps a database from being relied on.
type unfit string

// unfitness is in every reading of the head, since a reload can change these settings under a
// running server. A standby is asked about first: one that lags would look rolled back.
const unfitness = `CASE
	WHEN pg_is_in_recovery() THEN 'standby'
	WHEN current_setting('transaction_read_only') = 'on' THEN 'read-only'
	WHEN current_setting('fsync') = 'off' THEN 'fsync'
	WHEN current_setting('synchronous_commit') = 'off' THEN 'synchronous_commit'
	WHEN current_setting('synchronous_commit') = 'local' AND current_setting('synchronous_standby_names') <> '' THEN 'local'
	ELSE '' END`

func (u unfit) words() (cause, hint string) {
	const crash = ", so a crash could bring a spent ticket back"
	switch u {
	case "standby":
		return "the database is a standby, which can be behind", "name the primary in --log; it takes several hosts, and uses the one that is primary"
	case "read-only":
		return "the database is read-only for this user", "turn default_transaction_read_only off"
	case "local":
		return "the database has synchronous_commit set to local, so a failover could bring a spent ticket back", "set synchronous_commit to on"
	case "unlogged":
		return "the log's tables in the database are unlogged" + crash, "run ALTER TABLE … SET LOGGED on kgov_head, kgov_records and kgov_files"
	case "layout":
		return "the database's tables were laid out by another release of kgov", "use the same release on every server"
	}
	return "the database has " + string(u) + " off" + crash, "set " + string(u) + " to on"
}

func (u unfit) Error() string {
	cause, _ := u.words()
	return cause
}

func (u unfit) hint() string {
	_, hint := u.words()
	return hint
}

// The time-outs take the turn from a server that has frozen or is cut off. A turn must see what
// the one before it committed, and an append must hear of warnings.
const connectionSettings = `
	SET idle_in_transaction_session_timeout = '5s';
	SET tcp_keepalives_idle = 5; SET tcp_keepalives_interval = 2; SET tcp_keepalives_count = 3; SET tcp_user_timeout = '10s';
	SET default_transaction_isolation = 'read committed';
	SET client_min_messages = warning;
	SELECT CASE WHEN EXISTS (
		SELECT FROM pg_class WHERE relpersistence <> 'p' AND oid IN (to_regclass('kgov_head'), to_regclass('kgov_records'), to_regclass('kgov_files'))
	) THEN 'unlogged' ELSE ` + unfitness + ` END`

// prepareConnection's refusal makes pgx try the address's next host.
func prepareConnection(ctx context.Context, conn *pgconn.PgConn) error {
	results, err := conn.Exec(ctx, connectionSettings).ReadAll()
	if err != nil {
		return err
	}
	if len(results) == 0 || len(results[len(results)-1].Rows) != 1 || len(results[len(results)-1].Rows[0]) != 1 {
		return errors.New("it did not say what its settings are")
	}
	if flaw := results[len(results)-1].Rows[0][0]; len(flaw) > 0 {
		return unfit(flaw)
	}
	return nil
}

const warningKey = "warning"

// noteWarning is for a commit whose wait for a standby is cancelled: PostgreSQL reports
// success for it, and only warns.
func noteWarning(conn *pgconn.PgConn, notice *pgconn.Notice) {
	if notice.SeverityUnlocalized == "WARNING" {
		conn.CustomData()[warningKey] = notice.Message
	}
}

// takeWarning returns the last warning on a connection as an error, once.
func takeWarning(conn *pgconn.PgConn) error {
	warning, warned := conn.CustomData()[warningKey].(string)
	if !warned {
		return nil
	}
	delete(conn.CustomData(), warningKey)
	return errors.New(warning)
}
