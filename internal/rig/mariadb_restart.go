package rig

import (
	"errors"
	"os"
	"slices"
	"time"
)

// Stop shuts the server down in good order.
func (m *MariaDB) Stop() error {
	defer m.Kill()
	if err := m.Admin("SHUTDOWN"); err != nil {
		return err
	}
	stopped := Eventually(time.Minute, func() bool {
		_, err := os.Stat(m.path("pid"))
		return err != nil
	})
	if !stopped {
		return errors.New("the server has not shut down")
	}
	return nil
}

// StartWith is Start with more of the server's options, for this time only.
func (m *MariaDB) StartWith(options ...string) error {
	usual := m.argv
	defer func() { m.argv = usual }()
	m.argv = slices.Concat(usual, options)
	return m.Start()
}
