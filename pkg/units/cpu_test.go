package units

import (
	"fmt"
	"testing"
	"time"
)

func TestConversions(t *testing.T) {
	for name, c := range map[string]struct {
		got  fmt.Stringer
		want string
	}{
		"rate":                         {Rate(3*time.Second, 2*time.Second), "1500m"},
		"rate of a counter reset":      {Rate(-time.Second, time.Second), "0m"},
		"rate over no time":            {Rate(time.Second, 0), "0m"},
		"share":                        {Millicores(50).PercentOf(2 * Core), "2.5%"},
		"share above the whole":        {Millicores(3000).PercentOf(Core), "100%"},
		"share below nothing":          {Millicores(-1).PercentOf(Core), "0%"},
		"share of nothing":             {Core.PercentOf(0), "0%"},
		"tightest ignores no limit":    {Tightest(0, 300, 200, 0), "200m"},
		"tightest of no limits":        {Tightest(0, 0), "0m"},
		"fixed amount":                 {Amount{Fixed: 100, Share: 50}.On(4 * Core), "100m"},
		"quota below the kernel's":     {Millicores(5).Per(DefaultPeriod), "1ms/100ms"},
		"no quota":                     {Bandwidth{NoQuota, DefaultPeriod}, "max/100ms"},
		"limit is rounded down":        {Bandwidth{2000, 3000}.Limit(), "666m"},
		"a tiny quota is not no limit": {Bandwidth{1, MaxPeriod}.Limit(), "1m"},
	} {
		if got := c.got.String(); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}
