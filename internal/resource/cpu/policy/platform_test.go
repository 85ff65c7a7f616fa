package policy

import (
	"fmt"
	"strings"
	"testing"

	"gleaner.dev/gleaner/pkg/units"
)

func TestTheTargetFollowsWhatTheNodeCanDo(t *testing.T) {
	whole := Platform{Writable: true, KernelIdle: true, Runtime: true}
	for name, c := range map[string]struct {
		platform          Platform
		priority, holding bool
		idle              bool
		target, leeway    units.Percent
		fallback          string
	}{
		"everything":            {whole, true, true, true, 97, 30, ""},
		"priority switched off": {whole, false, true, false, 70, 0, ""},
		"an old kernel":         {Platform{Writable: true, Runtime: true}, true, true, false, 70, 0, "no cpu.idle"},
		"a misreading kubelet": {
			Platform{Writable: true, KernelIdle: true, Runtime: true, IdleUnsafe: true},
			true, true, false, 87, 0, "falls to " + targetLowestWeight.String(),
		},
		"a read-only tree": {
			Platform{KernelIdle: true, Runtime: true}, true, true, false, 70, 0, "through the runtime",
		},
		"observing on that tree": {Platform{KernelIdle: true}, true, false, false, 97, 30, "nothing can be enforced"},
	} {
		can := c.platform.Capabilities(c.priority, c.holding)
		s := can.Resolve(Settings{})
		if can.Idle != c.idle || s.Target != c.target || s.Leeway != c.leeway ||
			len(can.Fallbacks) != min(len(c.fallback), 1) || !strings.Contains(fmt.Sprint(can.Fallbacks), c.fallback) {
			t.Errorf("%s: got %+v, and %v with a leeway of %v", name, can, s.Target, s.Leeway)
		}
		if s := can.Resolve(Settings{Target: 50}); s.Target != 50 || s.Leeway != 0 {
			t.Errorf("%s: the operator's target became %+v", name, s)
		}
	}
}
