package identity

import (
	"os"
	"strings"
	"testing"
)

func TestSlipsInAKeyAreCaught(t *testing.T) {
	key, err := Generate()
	if err != nil {
		t.Fatal(err)
	}
	text := key.Public.String()
	if got, err := ParsePublicKey(text); err != nil || got != key.Public {
		t.Fatalf("read %v, %v", got, err)
	}
	// The last character holds padding bits too.
	for i := range len(text) - 1 {
		other := map[bool]string{true: "b", false: "a"}[text[i] == 'a']
		for _, slip := range []string{text[:i] + other + text[i+1:], text[:i] + text[i+1:]} {
			if _, err := ParsePublicKey(slip); err == nil {
				t.Errorf("a slip at %d passed", i)
			}
		}
	}
	if _, err := ParsePublicKey(key.text()); err == nil || strings.Contains(err.Error(), key.text()) {
		t.Errorf("a private key gave %v", err)
	}
}

func TestRotationSignsWithAKeyThatOthersKnow(t *testing.T) {
	folder := Folder(t.TempDir())
	_, _, _ = folder.Ensure("a", false)
	keys, _, err := folder.Ensure("a", true)
	if err != nil || len(keys) != 2 {
		t.Fatalf("%d keys, %v", len(keys), err)
	}
	if info, err := os.Stat(folder.PrivatePath("a")); err != nil || info.Mode().Perm() != 0o600 {
		t.Errorf("the private file is %v, %v", info, err)
	}
	for want, listed := range [][]PublicKey{{keys[0].Public}, {keys[1].Public, keys[0].Public}} {
		self, err := NewRing(folder, map[string][]PublicKey{"a": listed}).Self("a")
		if err != nil || self.Signing.Public != keys[want].Public || self.Key(keys[0].Public.ID()) == nil {
			t.Errorf("with %d keys listed: %+v, %v", len(listed), self, err)
		}
	}
}
