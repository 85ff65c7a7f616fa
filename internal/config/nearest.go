package config

import (
	"strings"

	"github.com/agext/levenshtein"
)

// nearest returns the key or section that name is most like. A key under the wrong section counts
// as alike.
func nearest(keys []key, name string) string {
	name = strings.ToLower(name[:min(len(name), 100)])
	best, least := "", 0
	for _, k := range keys {
		section, leaf, _ := strings.Cut(k.name, ".")
		for _, candidate := range [][2]string{{k.name, k.name}, {section, section}, {leaf, k.name}} {
			like := strings.ToLower(candidate[0])
			d := min(levenshtein.Distance(name, like, nil), 1+levenshtein.Distance(name[strings.LastIndex(name, ".")+1:], like, nil))
			if like != "" && (best == "" || d < least) {
				best, least = candidate[1], d
			}
		}
	}
	return best
}
