package disk

import (
	"testing"
	"time"

	"gleaner.dev/gleaner/internal/inventory"
	"gleaner.dev/gleaner/internal/resource"
	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/podtracker"
	"gleaner.dev/gleaner/pkg/units"
)

func TestWritebackIsChargedByWhatEachPodHasUnwritten(t *testing.T) {
	const sda, mib = cgroups.Device("8:0"), units.MiB
	for name, c := range map[string]struct {
		// The disk has written 100 MiB, of which a service's own count has 20.
		onNode, flushed, inPod, asked, want units.Bytes
	}{
		"it has all":                  {onNode: 400 * mib, flushed: 100 * mib, inPod: 400 * mib, want: 80 * mib},
		"others have three quarters":  {onNode: 400 * mib, flushed: 100 * mib, inPod: 100 * mib, want: 20 * mib},
		"it has none":                 {onNode: 400 * mib, flushed: 100 * mib},
		"it was trimmed just in time": {flushed: 100 * mib, asked: 16 * mib, want: 80 * mib},
		"a journal has written most":  {onNode: mib, flushed: 5 * mib, inPod: mib, want: 5 * mib},
	} {
		ofClass := func(class podtracker.Class) *pod {
			return &pod{Pod: &resource.Pod[podRecord]{Source: &inventory.Pod{Spec: &podtracker.Pod{Class: class}}}}
		}
		service, batch := ofClass(podtracker.HP), ofClass(podtracker.BE)
		service.add(sda, cgroups.DiskUse{Written: 20 * mib}, time.Time{})
		batch.unwritten, batch.cache.Ask.Cache = c.inPod, c.asked
		d := part{active: map[*pod]bool{service: true, batch: true}}
		d.cache.unwritten, d.cache.flushed = c.onNode, c.flushed
		d.devices.all = map[cgroups.Device]*device{sda: {whole: true, ended: cgroups.DiskUse{Written: 100 * mib}}}
		d.shareOutWriteback(time.Time{})
		if got := batch.pending[sda].Written; got != c.want || service.pending[sda].Written != 20*mib {
			t.Errorf("%s: it is charged %v, and the service %v", name, got, service.pending[sda].Written)
		}
	}
}
