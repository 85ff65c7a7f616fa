package monitoring

import (
	"testing"
	"time"
)

func TestVariablesAreFilledInAsGrafanaDoes(t *testing.T) {
	for _, c := range []struct{ node, query, want string }{
		{"a.b", `x = '$node' AND $timeFilter`, `x = 'a.b' AND time >= 0ms and time <= 604800000ms`},
		{"a.b", `x =~ /^$node$/ OR y = '$node'`, `x =~ /^a\.b$/ OR y = 'a\.b'`},
		{"1.b", `x =~ /^$node$/ OR x =~ /^${node:regex}$/`, `x =~ /^1.b$/ OR x =~ /^1\.b$/`},
		{"", `x / $__interval_ms WHERE y =~ /z/ time($__interval)`, `x / \600000 WHERE y =~ /z/ time(\600s)`},
		{"", "x / $__interval_ms\nWHERE y =~ /z/", "x / 600000\nWHERE y =~ /z/"},
		{"", `${__to}ms $__range $other`, `604800000ms $__range $other`},
	} {
		if got := (Query{InfluxQL: c.query, columns: 12}).Text(
			View{time.Unix(0, 0), time.Unix(7*86400, 0), c.node}); got != c.want {
			t.Errorf("%s became %s, not %s", c.query, got, c.want)
		}
	}
}
