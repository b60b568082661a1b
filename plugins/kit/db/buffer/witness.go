package buffer

import "github.com/xflow-etl/xflow/sdk"

// A Truncator is a [Conn] whose database can empty a table with no trigger, and perhaps
// no mark that the account may read. Its tables are given witnesses.
type Truncator interface {
	TruncatesUnseen()
}

// A Witness is a row that is known to have been in a table, and that no entry has removed.
// If it goes, or is inserted again, then rows have been removed unseen.
type Witness struct {
	// Layout stands for the key's columns and their types.
	Layout string    `json:"layout"`
	Key    []KeyPart `json:"key"`
	// Since is an entry no earlier than the one that made the row.
	Since int64 `json:"since"`
}

// A KeyPart is a stored value.
type KeyPart struct {
	Type sdk.Type `json:"type"`
	Text []byte   `json:"text"`
}

// NewWitness copies a key.
func NewWitness(layout string, key []sdk.Value, since int64) Witness {
	w := Witness{Layout: layout, Since: since}
	for _, v := range key {
		w.Key = append(w.Key, KeyPart{Type: v.Type(), Text: v.Append(nil)})
	}
	return w
}

// Values returns the key.
func (w Witness) Values() []sdk.Value {
	key := make([]sdk.Value, len(w.Key))
	for i, part := range w.Key {
		key[i] = sdk.Raw(part.Type, part.Text)
	}
	return key
}
