package cli

import (
	"context"

	"github.com/xflow-etl/xflow/core/internal/aside"
)

// A copyHost is the [oneoff.Host] of this program.
type copyHost struct {
	app     *app
	plugins pluginFlags
}

func (copyHost) CountAside(dir string) (int, error) { return withItems(dir, aside.Selection.Count) }

func (copyHost) Retry(dir string) error {
	_, err := withItems(dir, aside.Selection.MarkForRetry)
	return err
}

func withItems(dir string, do func(aside.Selection) (int, error)) (int, error) {
	var f asideFlags
	s, err := f.choose([]string{dir})
	if err != nil {
		return 0, err
	}
	defer s.clients.Close()
	return do(s.items)
}

// Detach tries again after a fault, since a copy that ends at the same moment may drop a table that this one has just listed.
func (h copyHost) Detach(ctx context.Context, dir, pipeline string) (err error) {
	for range 3 {
		if _, err = h.app.detach(ctx, &runFlags{plugins: h.plugins}, pipeline, []string{dir}, false); err == nil {
			break
		}
	}
	return err
}
