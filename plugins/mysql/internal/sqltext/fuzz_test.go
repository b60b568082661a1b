package sqltext

import "testing"

// Any text is read without a panic, and a quoted name comes back as it was.
func FuzzParse(f *testing.F) {
	f.Add("ALTER TABLE `a`.b DROP COLUMN c, RENAME TO d /*!50100 , DROP INDEX i */", uint64(0))
	f.Add("CREATE TABLE t (a int, CONSTRAINT k FOREIGN KEY (`a`) REFERENCES p (b) ON DELETE CASCADE)", uint64(4))
	f.Add("BEGIN IF @x IS NULL THEN SET NEW.a = 'b\\''; END IF; END", uint64(1<<20))
	f.Fuzz(func(t *testing.T, text string, mode uint64) {
		Parse(text, "db", Mode(mode))
		ForeignKeys(Name{}, text)
		GuardedBy("@x", text)
		if s := Parse("TRUNCATE "+Quote(text), "db", 0); s.Kind != Truncate || s.Tables[0].Table != text {
			t.Errorf("the name %q gives %+v", text, s)
		}
	})
}
