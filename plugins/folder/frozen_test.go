package folder

import (
	"os"
	"testing"
)

const frozen = "../../testdata/v2/folder/"

func TestFrozenRefusalsOpen(t *testing.T) {
	s := newStation(t)
	s.check(os.CopyFS(s.host.Env.DataDir, os.DirFS(frozen+"load")))
	s.deliver("s", 1, whole("x/b", "old"), whole("zz", "3"))
	s.deliver("s/retry", 1, whole("x/a", "old"))
	if len(s.host.Aside) != 1 || s.host.Aside[0].Reason.Error() != "in the way" || s.exists("out/x") {
		t.Errorf("set aside: %v; x was written: %t", s.host.Aside, s.exists("out/x"))
	}
}
