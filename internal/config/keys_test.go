package config

import (
	"encoding/json"
	"strings"
	"testing"
)

// A new part's keys are held to this without a line of their own here.
func TestEveryKeyIsDeclaredOnceAndInFull(t *testing.T) {
	defaults := Default()
	keys := defaults.allKeys()
	seen := map[string]bool{}
	for _, key := range keys {
		if seen[key.Name] {
			t.Errorf("%s is declared twice", key.Name)
		}
		seen[key.Name] = true
		if key.Own() && (!strings.HasSuffix(key.Help, ".") || key.Range == "" || !json.Valid([]byte(key.Schema))) {
			t.Errorf("%s needs help in whole sentences, a range and a schema: %+v", key.Name, key)
		}
		for theirs, conversion := range key.Converts {
			if _, found := lookUp(keys, conversion.To); !found {
				t.Errorf("%s.%s is converted to the unknown key %s", key.Name, theirs, conversion.To)
			}
		}
	}
	if again := parse(t, defaults.String()); again.String() != defaults.String() || again.Warnings != nil {
		t.Errorf("the defaults read back with the warnings %q, as\n%s", again.Warnings, &again)
	}
}
