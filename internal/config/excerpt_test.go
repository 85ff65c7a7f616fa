package config

import (
	"strings"
	"testing"
)

func TestAnErrorQuotesLittleOfAValue(t *testing.T) {
	config := Default()
	for _, k := range config.allKeys() {
		for _, value := range []string{
			strings.Repeat("x?", 10_000), strings.Repeat("0", 20_000) + "999%", strings.Repeat("0", 20_000) + "9999999",
		} {
			_, err := Parse([]byte(k.Name + `: "` + value + `"`))
			if err != nil &&
				(len(err.Error()) > 1024 || !strings.Contains(err.Error(), k.Name)) {
				t.Errorf("%s: %d bytes: %.100v", k.Name, len(err.Error()), err)
			}
		}
	}
}
