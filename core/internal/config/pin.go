package config

import (
	"regexp"
	"strings"

	"github.com/hashicorp/hcl/v2/hclsyntax"

	"github.com/xflow-etl/xflow/core/internal/service"
)

var validDigest = regexp.MustCompile(`^[0-9a-f]{64}$`)

// pin reads the sha256 setting of a service block, if it has one.
func (l *loader) pin(s *serviceBlock, a *hclsyntax.Attribute) {
	digests, ok := l.scope.texts(a)
	if !ok {
		return
	}
	for i := range digests {
		digests[i] = strings.ToLower(digests[i])
		ok = ok && validDigest.MatchString(digests[i])
	}
	if !ok || len(digests) == 0 {
		l.errorf(a.Expr.Range(), "Invalid value", "sha256 must be 64 hexadecimal digits, or a list of such; xflow plugin show %s gives them.", s.plugin)
		return
	}
	s.digests, s.pinWhere = digests, a.Expr.Range()
}

// applyPins covers every service block, since a receiver decodes with plugins that its plan does not name.
func (c *Config) applyPins(plugins Plugins, problems *Problems) {
	for _, name := range sortedKeys(c.services) {
		if s := c.services[name]; s.digests != nil {
			if err := plugins.Pin(service.Pin{Code: s.plugin, Digests: s.digests}); err != nil {
				problems.errorf(s.pinWhere, "Pin does not match", "%s", sentence(err.Error()))
			}
		}
	}
}
