package publication

import (
	"bytes"
	"encoding/json"
	"os"
	"strings"
	"testing"
)

func TestTheFrozenCommentIsReadAndWrittenAlike(t *testing.T) {
	frozen, err := os.ReadFile("../../../../testdata/v2/postgres/publication-comment.json")
	if err != nil {
		t.Fatal(err)
	}
	c, err := parseComment(string(frozen))
	if err != nil {
		t.Fatal(err)
	}
	r := &relation{oid: "16390", sql: "b", identity: identity{Kind: byFullRow}, indexes: []index{{name: "b_id_key"}}}
	id, found := former(map[string]notes{"xflow_a": c.Former}, r)
	if got := r.alter(id); !found || got != "ALTER TABLE ONLY b REPLICA IDENTITY USING INDEX b_id_key" {
		t.Errorf("the table would be restored by %s", got)
	}
	if written, _ := json.Marshal(c); !bytes.Equal(written, bytes.TrimSpace(frozen)) {
		t.Errorf("it is now written as %s", written)
	}
}

func TestOtherComments(t *testing.T) {
	for _, text := range []string{"", "Feeds the warehouse", `{"xflow":1,"former_identities":{"1":7}}`} {
		if c, err := parseComment(text); err != nil || len(c.Former) > 0 {
			t.Errorf("%q gives %v, %v", text, c, err)
		}
	}
	if _, err := parseComment(`{"xflow":2,"former_identities":[]}`); err == nil || !strings.Contains(err.Error(), "later version") {
		t.Errorf("a later version gives %v", err)
	}
}

// Whoever owns a publication can write its comment.
func TestANoteNamesOnlyAnIndexThatExists(t *testing.T) {
	r := &relation{sql: "t"}
	if got := r.alter(identity{Kind: byIndex, Index: "x; DROP TABLE t"}); got != "ALTER TABLE ONLY t REPLICA IDENTITY DEFAULT" {
		t.Errorf("it would run %s", got)
	}
}
