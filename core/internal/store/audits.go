package store

import (
	"database/sql"
	"slices"
)

// auditsSchema is added to a folder of any build, as the doubts' is.
const auditsSchema = `CREATE TABLE IF NOT EXISTS audits_v1 (
	task TEXT NOT NULL, recipient TEXT NOT NULL, began INTEGER NOT NULL, underway INTEGER NOT NULL, ended INTEGER NOT NULL,
	failure TEXT NOT NULL, failed INTEGER NOT NULL,
	PRIMARY KEY (task, recipient));
CREATE TABLE IF NOT EXISTS audit_tables_v1 (
	task TEXT NOT NULL, recipient TEXT NOT NULL, tbl TEXT NOT NULL, compared INTEGER NOT NULL, audit INTEGER NOT NULL,
	missing INTEGER NOT NULL, extra INTEGER NOT NULL, different INTEGER NOT NULL, skipped TEXT NOT NULL,
	PRIMARY KEY (task, recipient, tbl));
CREATE TABLE IF NOT EXISTS repairs_v1 (
	task TEXT NOT NULL, recipient TEXT NOT NULL, audited INTEGER NOT NULL, healed INTEGER NOT NULL,
	PRIMARY KEY (task, recipient))`

// An AuditRun is where the audits of one stream stand. Times are Unix microseconds.
type AuditRun struct {
	// Began is when the latest audit did, or else when the stream was first found to have a schedule.
	Began int64
	// Underway is set until that audit has come to each table.
	Underway bool
	// Ended is when one last finished with no failure, or 0.
	Ended int64
	// Failure says why the latest cannot finish, and Failed since when.
	Failure string
	Failed  int64
}

func (r *AuditRun) fields() []any {
	return []any{&r.Began, &r.Underway, &r.Ended, &r.Failure, &r.Failed}
}

// A Finding is what the latest comparison of a table has left.
type Finding struct {
	Table    string
	Compared int64
	// Audit is the [AuditRun.Began] of the last audit that is done with the table.
	Audit                     int64
	Missing, Extra, Different int64
	// Skipped says why there was no comparison.
	Skipped string
}

const findingsQuery = `SELECT tbl, compared, audit, missing, extra, different, skipped FROM audit_tables_v1 WHERE task = ? AND recipient = ? `

func (f *Finding) fields() []any {
	return []any{&f.Table, &f.Compared, &f.Audit, &f.Missing, &f.Extra, &f.Different, &f.Skipped}
}

// Repairs counts the rows that audits, and that healings, have ever mended.
type Repairs struct {
	Audited, Healed int64
}

// Audits is what the comparisons of one stream have found.
type Audits struct {
	store           *Store
	task, recipient string
}

// Audits returns those of the stream from a task to a recipient.
func (s *Store) Audits(task, recipient string) Audits {
	return Audits{store: s, task: task, recipient: recipient}
}

// Run returns the zero value if none has been saved.
func (a Audits) Run() (r AuditRun, err error) {
	row := a.store.reader.QueryRow(`SELECT began, underway, ended, failure, failed FROM audits_v1 WHERE task = ? AND recipient = ?`, a.task, a.recipient)
	err = orNone(row.Scan(r.fields()...))
	return r, err
}

// Save replaces the stream's run.
func (a Audits) Save(r AuditRun) error {
	_, err := a.store.changed(`REPLACE INTO audits_v1 VALUES (?, ?, ?, ?, ?, ?, ?)`, a.task, a.recipient, r.Began, r.Underway, r.Ended, r.Failure, r.Failed)
	return err
}

// Findings returns one for each table that has been compared, in the order of their names.
func (a Audits) Findings() ([]Finding, error) {
	return collect(a.store.reader, (*Finding).fields, findingsQuery+`ORDER BY tbl`, a.task, a.recipient)
}

// Note replaces a table's finding. One with no Audit keeps the last one's.
func (a Audits) Note(f Finding) error {
	_, err := a.store.changed(`INSERT INTO audit_tables_v1 VALUES (?, ?, ?, ?4, ?5, ?6, ?7, ?8, ?9) ON CONFLICT DO UPDATE
		SET compared = ?4, audit = iif(?5 = 0, audit, ?5), missing = ?6, extra = ?7, different = ?8, skipped = ?9`,
		a.task, a.recipient, f.Table, f.Compared, f.Audit, f.Missing, f.Extra, f.Different, f.Skipped)
	return err
}

// Clear says that a table's drift has been mended, if any was found.
func (a Audits) Clear(table string) error {
	return a.store.update(lazy, func(tx *sql.Tx) error {
		_, err := tx.Exec(`UPDATE audit_tables_v1 SET missing = 0, extra = 0, different = 0 WHERE task = ? AND recipient = ? AND tbl = ?`, a.task, a.recipient, table)
		return err
	})
}

// KeepOnly drops the findings of tables that are not among some.
func (a Audits) KeepOnly(tables []string) error {
	findings, err := a.Findings()
	if err != nil {
		return err
	}
	sorted := slices.Sorted(slices.Values(tables))
	return a.store.update(durable, func(tx *sql.Tx) error {
		for _, f := range findings {
			if _, kept := slices.BinarySearch(sorted, f.Table); kept {
				continue
			}
			if _, err := tx.Exec(`DELETE FROM audit_tables_v1 WHERE task = ? AND recipient = ? AND tbl = ?`, a.task, a.recipient, f.Table); err != nil {
				return err
			}
		}
		return nil
	})
}

// Count adds to the stream's repairs.
func (a Audits) Count(r Repairs) error {
	if r == (Repairs{}) {
		return nil
	}
	_, err := a.store.changed(`INSERT INTO repairs_v1 VALUES (?, ?, ?3, ?4) ON CONFLICT DO UPDATE SET audited = audited + ?3, healed = healed + ?4`,
		a.task, a.recipient, r.Audited, r.Healed)
	return err
}

// An AuditSummary is what there is to report of one stream's comparisons.
type AuditSummary struct {
	Task, Recipient string
	AuditRun
	Repairs
	// Notable has the findings of the tables that differ or were skipped.
	Notable []Finding
}

// AuditSummaries returns one for each stream that has been audited or repaired.
func (s *Store) AuditSummaries() ([]AuditSummary, error) {
	fields := func(a *AuditSummary) []any { return append(a.fields(), &a.Audited, &a.Healed, &a.Task, &a.Recipient) }
	list, err := collect(s.reader, fields, `SELECT coalesce(began, 0), coalesce(underway, 0), coalesce(ended, 0), coalesce(failure, ''), coalesce(failed, 0),
		coalesce(audited, 0), coalesce(healed, 0), task, recipient
		FROM (SELECT task, recipient FROM audits_v1 UNION SELECT task, recipient FROM repairs_v1 UNION SELECT task, recipient FROM audit_tables_v1)
		LEFT JOIN audits_v1 USING (task, recipient) LEFT JOIN repairs_v1 USING (task, recipient)`)
	if err != nil {
		return nil, err
	}
	for i, a := range list {
		list[i].Notable, err = collect(s.reader, (*Finding).fields, findingsQuery+`AND (missing + extra + different > 0 OR skipped != '') ORDER BY tbl`, a.Task, a.Recipient)
		if err != nil {
			return nil, err
		}
	}
	return list, nil
}
