package transform

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"path/filepath"
	"slices"

	"github.com/xflow-etl/xflow/core/internal/config"
	"github.com/xflow-etl/xflow/internal/disk"
)

// digestsFile holds, by pipeline, a digest of the transforms and routes that a node last ran. Its name has its version.
const digestsFile = "transforms-1.json"

// Edited returns the pipelines whose transforms or routes at a node differ from those of the last call with
// the same state folder. Rows that went before an edit stay as they are at the target. Pipelines that parse
// files are left out, as a file is loaded once and its rows are not kept in step.
func Edited(dir string, c *config.Config, plan *config.Plan) (edited []*config.Pipeline, err error) {
	path := filepath.Join(dir, digestsFile)
	before := map[string]string{}
	if err := disk.ReadJSON(path, &before); err != nil {
		return nil, err
	}
	now := maps.Clone(before)
	for _, p := range c.Pipelines {
		if len(p.Parses) > 0 {
			continue
		}
		now[p.ID] = digestOf(p, plan)
		if last, known := before[p.ID]; known && last != now[p.ID] {
			edited = append(edited, p)
		}
	}
	if maps.Equal(before, now) {
		return nil, nil
	}
	return edited, disk.ReplaceJSON(path, now)
}

func digestOf(p *config.Pipeline, plan *config.Plan) string {
	sum := sha256.New()
	add := func(recipient string, b *config.Block) {
		if settings, runs := plan.Settings[b]; runs {
			fmt.Fprintf(sum, "%s%q %s\n", recipient, b.Plugin, settings)
		}
	}
	for _, b := range p.Transforms {
		add("", b)
	}
	for _, to := range slices.Sorted(maps.Keys(p.Routes)) {
		add(to, p.Routes[to])
	}
	return hex.EncodeToString(sum.Sum(nil))
}
