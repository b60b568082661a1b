package conform

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"net/url"
	"strings"
	"sync"

	"github.com/xflow-etl/xflow/sdk/wire"
	"github.com/xflow-etl/xflow/sdk/wire/host"
)

const (
	// canary stands in for a secret. Its prefix makes it no URL or address, so the
	// plugin has a reason to complain of it, and nowhere to connect to.
	canary, canaryPrefix = "xflowcanary", "%zz "
	// minSecret is the least length at which a match is no accident.
	minSecret = 6
)

// secrets gives each secret setting a wrong value in turn, and then searches all
// that the plugin has said during the checks.
func (s *subject) secrets(ctx context.Context) error {
	tried := false
	for _, setting := range s.Service.Settings {
		if setting.Type != wire.Setting_TYPE_SECRET {
			continue
		}
		tried = true
		settings := map[string]any{}
		maps.Copy(settings, s.Settings)
		settings[setting.Name] = map[wire.Setting_Shape]any{
			wire.Setting_SHAPE_ONE:  canaryPrefix + canary,
			wire.Setting_SHAPE_LIST: []string{canaryPrefix + canary},
			wire.Setting_SHAPE_MAP:  map[string]string{"check": canaryPrefix + canary},
		}[setting.Shape]
		_ = s.note(s.program.Validate(ctx, s.kind(), s.Service.Code, marshal(settings)))
		_ = s.note(s.exercise(ctx, s.open(func(spec *host.Spec) { spec.Settings = marshal(settings) })))
		if err := s.closeAll(); err != nil {
			return err
		}
		// Its last lines arrive as it stops.
		s.program.Stop()
		if err := s.leak(setting.Name, append(secretsIn(s.Settings[setting.Name]), canary)); err != nil {
			return err
		}
	}
	if !tried {
		return skip("it has no secret settings")
	}
	return ctx.Err()
}

func (s *subject) leak(name string, secrets []string) error {
	for _, secret := range secrets {
		for _, text := range s.errs {
			if strings.Contains(text, secret) {
				return fmt.Errorf("an error shows the secret setting %q: %s", name, text)
			}
		}
		for line := range strings.Lines(s.log.since(0)) {
			if strings.Contains(line, secret) {
				return fmt.Errorf("the log shows the secret setting %q: %s", name, strings.TrimSpace(line))
			}
		}
	}
	return nil
}

// secretsIn lists the texts in a setting's value, and the passwords of those that are URLs.
func secretsIn(value any) (secrets []string) {
	_ = walkTexts(value, func(text string) error {
		found := []string{text}
		if u, err := url.Parse(text); err == nil {
			password, _ := u.User.Password()
			found = append(found, password)
		}
		for _, secret := range found {
			if len(secret) >= minSecret {
				secrets = append(secrets, secret)
			}
		}
		return nil
	})
	return secrets
}

// walkTexts calls f for each text in a setting's value, which is as JSON would give it.
func walkTexts(value any, f func(string) error) (err error) {
	switch v := value.(type) {
	case string:
		return f(v)
	case []any:
		for i := 0; i < len(v) && err == nil; i++ {
			err = walkTexts(v[i], f)
		}
	case map[string]any:
		for _, item := range v {
			if err = walkTexts(item, f); err != nil {
				break
			}
		}
	}
	return err
}

// redact keeps a faulty plugin's leaks out of the report.
func (s *subject) redact(text string) string {
	for _, setting := range s.Service.Settings {
		if setting.Type == wire.Setting_TYPE_SECRET {
			for _, secret := range secretsIn(s.Settings[setting.Name]) {
				text = strings.ReplaceAll(text, secret, "[secret]")
			}
		}
	}
	return text
}

// A transcript is a log handler that keeps what a plugin says.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (*transcript) Enabled(context.Context, slog.Level) bool { return true }
func (t *transcript) WithAttrs([]slog.Attr) slog.Handler     { return t }
func (t *transcript) WithGroup(string) slog.Handler          { return t }

func (t *transcript) Handle(_ context.Context, r slog.Record) error {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.text.WriteString(r.Message)
	r.Attrs(func(a slog.Attr) bool {
		fmt.Fprintf(&t.text, " %s=%s", a.Key, a.Value)
		return true
	})
	return t.text.WriteByte('\n')
}

func (t *transcript) len() int { return len(t.since(0)) }

func (t *transcript) since(offset int) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()[offset:]
}
