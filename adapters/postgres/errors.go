package postgres

import (
	"errors"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/sekali-go/sekali/adapters/internal/table"
	"github.com/sekali-go/sekali/engine"
	"github.com/sekali-go/sekali/operation"
)

var errStandby = errors.New("the server is a standby, which may lack the latest operations; connect to the primary")

const unreplicated = "sekali.unreplicated"

// noteUnreplicated catches the warning of a commit whose wait for a synchronous
// standby was cancelled. The server reports such a commit as a success.
func noteUnreplicated(conn *pgconn.PgConn, notice *pgconn.Notice) {
	if notice.Routine == "SyncRepWaitForLSN" || unconfirmedByWorker(notice) {
		conn.CustomData()[unreplicated] = true
	}
}

func checkReplicated(conn *pgconn.PgConn) error {
	if _, noted := conn.CustomData()[unreplicated]; !noted {
		return nil
	}
	delete(conn.CustomData(), unreplicated)
	return errors.New("the commit may not have reached the synchronous standby, or a Citus worker")
}

// sqlState returns the server's code for an error, from pgx or from lib/pq.
func sqlState(err error) string {
	var coded interface{ SQLState() string }
	if errors.As(err, &coded) {
		return coded.SQLState()
	}
	return ""
}

// The conditions that a statement can raise.
const (
	notMade       = "sekali.another_writer_came_first"
	otherDatabase = "sekali.this_is_another_database"
	missingIndex  = "sekali.a_unique_index_is_missing"
)

// raise returns an expression that fails its statement. Plain SQL has no RAISE, so it
// reads a parameter that does not exist, whose name then explains the server's log.
func raise(condition string) string { return "current_setting('" + condition + "')" }

func raised(err error, condition string) bool {
	return sqlState(err) == "42704" && strings.Contains(err.Error(), condition)
}

// locked reports a lock timeout or a deadlock.
func locked(err error) bool { return sqlState(err) == "55P03" || sqlState(err) == "40P01" }

// blamed reports an error of the application's statements.
func blamed(err error) bool {
	_, ok := errors.AsType[*engine.StatementsError](err)
	return ok
}

func demoted(err error) bool { return errors.Is(err, errStandby) || sqlState(err) == "25006" }

// classify says what an error proves. Only codes that are raised before a commit
// prove that nothing was written.
func classify(err error) error {
	var proof error
	switch code := sqlState(err); {
	case blamed(err):
		return err
	case raised(err, otherDatabase):
		return table.ErrOtherDatabase
	case raised(err, missingIndex), code == "42P10": // The second is an ON CONFLICT that finds no index.
		return fmt.Errorf("postgres: %w: %w", engine.ErrNotWritten, errIncomplete)
	case locked(err), code == "40001": // The second is a serialization failure.
		proof = engine.ErrLocked
	case code == "23505": // Inserts skip conflicts, so this is an update that retakes a subject.
		return operation.ErrSubjectTaken
	case strings.HasPrefix(code, "22"), strings.HasPrefix(code, "23"), strings.HasPrefix(code, "54"), code == "P0001":
		proof = engine.ErrBadRow
	case strings.HasPrefix(code, "25"), strings.HasPrefix(code, "42"), code == unsupported, demoted(err), pgconn.SafeToRetry(err):
		proof = engine.ErrNotWritten
	default:
		return fmt.Errorf("postgres: %w", err)
	}
	return fmt.Errorf("postgres: %w: %w", proof, err)
}
