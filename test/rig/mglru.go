package rig

import (
	"strings"

	"gleaner.dev/gleaner/test/node"
)

// mglruSwitch holds a mask of features, which is mglruOff without the multi-generational LRU.
const (
	mglruSwitch = "/sys/kernel/mm/lru_gen/enabled"
	mglruOff    = "0x0000"
)

// SetMGLRU switches the guest's multi-generational LRU on or off until the test ends.
func (r *Rig) SetMGLRU(on bool) {
	r.Helper()
	if r.Kind != node.Virtual {
		r.Fatalf("a %s node has the host's kernel, whose LRU no test may switch", r.Kind)
		return
	}
	before := r.mglru()
	r.Cleanup(func() { r.Must(r.WriteFile(r.Ctx, mglruSwitch, []byte(before))) })
	r.Must(r.WriteFile(r.Ctx, mglruSwitch, []byte(map[bool]string{true: "y", false: "n"}[on])))
	after := r.mglru()
	r.Must(Want((after != mglruOff) == on, "%s holds %s", mglruSwitch, after))
}

func (r *Rig) mglru() string {
	r.Helper()
	mask, err := r.ReadFile(r.Ctx, mglruSwitch)
	r.Must(err)
	return strings.TrimSpace(string(mask))
}
