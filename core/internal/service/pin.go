package service

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"os"
	"slices"
)

// A Pin names the only executables that may serve a code.
type Pin struct {
	Code string
	// Digests are SHA-256, in lower-case hex: one for each platform's build.
	Digests []string
}

// Pin checks the plugin of a code now, if it is here, and before each start from
// now on. One that differs gets no settings and no data.
func (m *Manager) Pin(pin Pin) error {
	var found []Description
	for _, d := range m.Services() {
		if d.Code == pin.Code {
			found = append(found, d)
		}
	}
	if len(found) > 0 && !slices.ContainsFunc(found, func(d Description) bool { return d.Path != "" }) {
		return fmt.Errorf("%q is built in, so it has no executable to pin", pin.Code)
	}
	m.mu.Lock()
	m.pins = append(m.pins, pin)
	m.mu.Unlock()
	for _, d := range found {
		if d.Path == "" {
			continue
		}
		// Its process was started unchecked.
		m.program(d.Path, "").Stop()
		if err := checkPins(d.Path, []Pin{pin}); err != nil {
			return err
		}
	}
	return nil
}

func (m *Manager) pinsOf(path string) (pins []Pin) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, d := range m.catalog {
		for _, pin := range m.pins {
			if d.Path == path && d.Code == pin.Code {
				pins = append(pins, pin)
			}
		}
	}
	return pins
}

func (m *Manager) admit(path string) error { return checkPins(path, m.pinsOf(path)) }

func checkPins(path string, pins []Pin) error {
	if len(pins) == 0 {
		return nil
	}
	digest, err := Digest(path)
	if err != nil {
		return err
	}
	for _, pin := range pins {
		if !slices.Contains(pin.Digests, digest) {
			return fmt.Errorf("plugin %s has sha256 %s, which is not the one pinned for %q; restore the plugin, or change the pin", path, digest, pin.Code)
		}
	}
	return nil
}

// Digest returns the SHA-256 of a file, in hex.
func Digest(path string) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	sum := sha256.New()
	_, err = io.Copy(sum, f)
	return hex.EncodeToString(sum.Sum(nil)), err
}
