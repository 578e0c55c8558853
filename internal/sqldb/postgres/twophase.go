package postgres

import (
	"context"
	"fmt"
	"hash/fnv"

	"github.com/culvert-data/culvert/internal/sqldb"
)

func (c *conn) CheckTwoPhase(ctx context.Context, writers int) error {
	limit, err := c.value(ctx, "SHOW max_prepared_transactions")
	if err == nil && number(limit) < int64(writers) {
		return fmt.Errorf("PostgreSQL at %s has max_prepared_transactions = %s; set it to at least %d and restart the server", c.location, limit, writers)
	}
	return err
}

// lockOf returns the two halves of the advisory lock that an owner's sessions share.
func lockOf(owner string) (high, low uint32) {
	h := fnv.New64a()
	h.Write([]byte(sqldb.BranchPrefix(owner)))
	return uint32(h.Sum64() >> 33), uint32(h.Sum64()) >> 1
}

func (c *conn) Enlist(ctx context.Context, owner string, _ int) error {
	high, low := lockOf(owner)
	return c.Exec(ctx, fmt.Sprintf("SELECT pg_advisory_lock_shared(%d, %d)", high, low))
}

func (c *conn) BeginBranch(ctx context.Context, _ string) error { return c.Begin(ctx) }

func (c *conn) PrepareBranch(ctx context.Context, name string) (string, error) {
	id, err := c.value(ctx, "SELECT txid_current()")
	if err != nil {
		return "", err
	}
	return id, c.Exec(ctx, "PREPARE TRANSACTION "+quoteString(name))
}

const (
	noSuchBranch = "42704"
	branchBusy   = "55000"
)

func (c *conn) CommitBranch(ctx context.Context, b sqldb.Branch) error {
	return sqldb.Await(ctx, "another session to release the prepared transaction "+b.Name, func() (bool, error) {
		switch err := c.Exec(ctx, "COMMIT PREPARED "+quoteString(b.Name)); code(err) {
		case branchBusy:
			return false, nil
		case noSuchBranch:
		default:
			return true, err
		}
		// No status means that the server has forgotten a transaction so old.
		status, err := c.value(ctx, "SELECT txid_status($1)", b.Receipt)
		if status == "aborted" || code(err) == "22023" {
			err = fmt.Errorf("the prepared transaction %s is in the checkpoint, but the server rolled it back or never had it, so its rows are lost; empty the target and start the job afresh", b.Name)
		}
		return status != "in progress", err
	})
}

func (c *conn) Sweep(ctx context.Context, owner string) error {
	// A dead process's session may still be preparing, or holding locks until its socket times out.
	high, low := lockOf(owner)
	err := sqldb.Await(ctx, "this job's earlier sessions to end", func() (bool, error) {
		left, err := c.query(ctx, `
			SELECT pg_terminate_backend(pid) FROM pg_catalog.pg_locks
			WHERE locktype = 'advisory' AND classid = $1 AND objid = $2 AND objsubid = 2 AND pid <> pg_backend_pid()`, oidText(high), oidText(low))
		return len(left) == 0, err
	})
	if err != nil {
		return err
	}
	return sqldb.Await(ctx, "this job's prepared transactions to roll back", func() (bool, error) {
		branches, err := c.query(ctx, `SELECT gid FROM pg_catalog.pg_prepared_xacts WHERE database = current_database() AND strpos(gid, $1) = 1`,
			sqldb.BranchPrefix(owner))
		for _, row := range branches {
			if err := c.Exec(ctx, "ROLLBACK PREPARED "+quoteString(row[0])); err != nil && code(err) != noSuchBranch && code(err) != branchBusy {
				return false, err
			}
		}
		return len(branches) == 0, err
	})
}
