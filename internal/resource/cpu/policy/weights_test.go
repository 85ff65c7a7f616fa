package policy

import (
	"testing"

	"gleaner.dev/gleaner/pkg/cgroups"
	"gleaner.dev/gleaner/pkg/units"
)

func TestAQoSCgroupWeighsWhatItsServicesNeed(t *testing.T) {
	for name, c := range map[string]struct {
		requests        Requests
		least           units.Millicores
		kubelets, found cgroups.Weight
		own, want       cgroups.Weight
	}{
		"held pods are left out":      {Requests{All: 3000, Held: 2000}, 0, 3072, 3072, 3072, 1024},
		"so are sleepers":             {Requests{All: 3000, Held: 1000, Asleep: 1500}, 0, 3072, 3072, 3072, 512},
		"but not below the least":     {Requests{All: 3000, Held: 1000, Asleep: 2000}, 250, 3072, 3072, 3072, 256},
		"an unlisted pod keeps its":   {Requests{All: 2000, Held: 1000, Unlisted: 1000}, 0, 3072, 3072, 3072, 2024},
		"never above the kubelet's":   {Requests{All: 3000, Held: 1000}, 0, 1024, 1024, 1024, 1024},
		"but for relief":              {Requests{Relief: 1000}, 0, 2, 2, 2, 1024},
		"given back":                  {Requests{All: 3000}, 0, 3072, 1024, 3072, 3072},
		"the held pods have all left": {Requests{All: 1000}, 0, 3072, 1024, 1024, 1024},
	} {
		own, want := c.requests.Weight(cgroups.Shares, c.least, c.kubelets, c.found, true)
		if own != c.own || want != c.want {
			t.Errorf("%s: got %d and %d, want %d and %d", name, own, want, c.own, c.want)
		}
	}
}
