package config

import "strings"

// nearest returns the key or section that name is most like. A key under the wrong section counts
// as alike.
func nearest(keys []key, name string) string {
	name = strings.ToLower(name[:min(len(name), 100)])
	best, least := "", 0
	for _, k := range keys {
		section, leaf, _ := strings.Cut(k.name, ".")
		for _, candidate := range [][2]string{{k.name, k.name}, {section, section}, {leaf, k.name}} {
			like := strings.ToLower(candidate[0])
			d := min(distance(name, like), 1+distance(name[strings.LastIndex(name, ".")+1:], like))
			if like != "" && (best == "" || d < least) {
				best, least = candidate[1], d
			}
		}
	}
	return best
}

// distance counts the edits that turn a into b.
func distance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}
