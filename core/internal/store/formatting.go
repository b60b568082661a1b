package store

import "database/sql"

// Formatting is how far the files formatted from one packet have been loaded.
type Formatting struct {
	// Name is that of the stream and its load.
	Name       string
	Epoch, Seq uint64
	// Base counts the epoch's earlier writes to the sink, and Done this packet's.
	Base, Done uint64
	// Aside counts what this packet has set aside.
	Aside  int
	Layout []byte
}

func (f *Formatting) fields() []any {
	return []any{&f.Name, &f.Epoch, &f.Seq, &f.Base, &f.Done, &f.Aside, &f.Layout}
}

// Formatting returns the last that was saved under name.
func (s *Store) Formatting(name string) (Formatting, error) {
	f := Formatting{Name: name}
	err := s.reader.QueryRow(`SELECT name, epoch, seq, base, done, aside, layout FROM formatting WHERE name = ?`, name).Scan(f.fields()...)
	return f, orNone(err)
}

// SaveFormatting stores f together with what was set aside on the way to it.
func (s *Store) SaveFormatting(f Formatting, changes *AsideChanges) error {
	return s.updateFiles(func(tx *sql.Tx, gone *[]string) error {
		if err := changes.write(tx, gone); err != nil {
			return err
		}
		_, err := tx.Exec(`REPLACE INTO formatting VALUES (?,?,?,?,?,?,?)`, f.fields()...)
		return err
	})
}

// An Owner is the input that a formatted file was first made from.
type Owner struct {
	Source, FileID string
}

// Claim gives a name to claimant unless it has an owner, and returns its owner.
// The next durable commit makes it durable.
func (s *Store) Claim(scope, name string, claimant Owner) (owner Owner, err error) {
	err = s.update(lazy, func(tx *sql.Tx) error {
		return tx.QueryRow(`INSERT INTO formatted_names VALUES (?,?,coalesce(?, x''),?) ON CONFLICT DO UPDATE SET scope = scope RETURNING source, file_id`,
			scope, []byte(name), []byte(claimant.Source), claimant.FileID).Scan(&owner.Source, &owner.FileID)
	})
	return owner, err
}
