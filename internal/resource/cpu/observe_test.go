package cpu

import (
	"os"
	"runtime"
	"testing"
	"weak"
)

func TestAPodThatHasGoneIsNotKeptInMemory(t *testing.T) {
	story(t, func(n *node) {
		job := n.add("job", be, bestEffort, 0, 0)
		n.start()
		n.tick(1)
		tracked := weak.Make(n.part.byName()[0])
		n.pods.all = nil
		n.must(os.RemoveAll(job.dir))
		n.tick(2 * recheckTicks)
		runtime.GC()
		expect(n, "whether it was collected", tracked.Value() == nil, true)
	})
}
