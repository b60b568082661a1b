package files

import (
	"fmt"
	"os"
	"path/filepath"

	"github.com/xflow-etl/xflow/internal/disk"
	"github.com/xflow-etl/xflow/sdk"
)

// claimName lets only one of an origin's files take the name of the settings, where a second would
// replace the first. That file's own name is stored before it lands.
func (s *Sink) claimName(b *sdk.Batch) error {
	if s.settings.Name == "" || !s.settings.replaces() {
		return nil
	}
	claim := filepath.Join(s.env.DataDir, "named-1", shortHash(b.Origin+"\x00"+s.settings.Name))
	stored, err := os.ReadFile(claim)
	if err != nil && !gone(err) {
		return err
	}
	owner := string(stored)
	for _, p := range b.Parts {
		if p.Abort || p.File.Mode.IsDir() || retryTag.MatchString(p.File.Name) {
			continue
		}
		if owner != "" && owner != p.File.Name {
			return sdk.Invalid(fmt.Errorf(`name: %q would replace %q, since both are written as %q; leave name out, or set existing = "keep". If the source's one file has a new name, delete %s`,
				p.File.Name, owner, s.settings.Name, claim))
		}
		owner = p.File.Name
	}
	if owner == string(stored) {
		return nil
	}
	if err := disk.MkdirAll(filepath.Dir(claim), 0o700); err != nil {
		return err
	}
	return disk.Replace(claim, []byte(owner))
}
