package cgroups

import (
	"os"
	"strings"
	"testing"

	"gleaner.dev/gleaner/pkg/units"
)

func TestMemoryStatOfBothVersions(t *testing.T) {
	page := units.Bytes(os.Getpagesize())
	for prefix, c := range map[string]struct {
		text string
		want MemoryUse
	}{
		"total_": {
			"cache 1\nshmem 1\ninactive_file 1\nhierarchical_memory_limit 9223372036854771712\ntotal_cache 9000\n" +
				"total_shmem 200\ntotal_mapped_file 700\n" +
				"total_inactive_anon 1000\ntotal_active_anon 300\ntotal_inactive_file 5000\ntotal_active_file 4000\n" +
				"total_unevictable 40\ntotal_workingset_refault_file 2",
			MemoryUse{Anon: 1140, Shmem: 200, Cache: 9000, Active: 4000, Mapped: 700, Refaulted: 2 * page},
		},
		"": {
			"anon 1100\nfile 9200\nkernel 599\nkernel_stack 1\npagetables 2\npercpu 4\nsock 8\nshmem 200\n" +
				"file_mapped 700\ninactive_anon 1000\nactive_anon 300\n" +
				"inactive_file 5000\nactive_file 4000\nunevictable 40\nslab_reclaimable 60\nslab_unreclaimable 16\nslab 76\n" +
				"pgfault 123456\nworkingset_refault_file 3",
			MemoryUse{Anon: 1140, Shmem: 200, Kernel: 547, Cache: 9060, Active: 4060, Mapped: 700, Refaulted: 3 * page},
		},
	} {
		if got, err := parseMemoryStat([]byte(c.text), []byte(prefix)); got != c.want || err != nil {
			t.Errorf("prefix %q: got %+v and %v", prefix, got, err)
		}
		for _, bad := range []string{"", strings.Replace(c.text, "4000", "-4", 1)} {
			if got, err := parseMemoryStat([]byte(bad), []byte(prefix)); err == nil {
				t.Errorf("%q passes for %+v", bad, got)
			}
		}
	}
}

func TestNoMemoryLimitReadsTheSameOnBothVersions(t *testing.T) {
	for text, want := range map[string]units.Bytes{
		"max": units.NoLimit, "9223372036854771712": units.NoLimit, "9223372036854710272": units.NoLimit,
		"1048576": units.MiB,
	} {
		if got, err := parseBytes([]byte(text)); got != want || err != nil {
			t.Errorf("%s reads as %d: %v", text, got, err)
		}
	}
}

func TestMemoryOfAnUnknownKindIsHeld(t *testing.T) {
	named := MemoryUse{Anon: 100, Cache: 50}
	if got := named.Completed(1000); got.Held() != 950 || got.Cache != 50 {
		t.Errorf("with a total of 1000 the use is %+v", got)
	}
	if got := named.Completed(120); got != named {
		t.Errorf("with a total of 120 the use is %+v", got)
	}
}
