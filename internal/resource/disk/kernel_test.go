package disk

import (
	"os"
	"path/filepath"
	"testing"

	"gleaner.dev/gleaner/internal/resource/disk/diskstats"
	"gleaner.dev/gleaner/internal/resource/disk/policy"
)

const racyKernel = "6.14.0-1012-aws"

func (n *fakeNode) wantNoWrite(why string) {
	n.t.Helper()
	for _, cgroup := range []string{"kubepods", "kubepods/podbatch"} {
		written, err := os.ReadFile(filepath.Join(n.root, cgroup, "io.max"))
		n.must(err)
		if len(written) > 0 {
			n.t.Errorf("%s: %s was given %q", why, cgroup, written)
		}
	}
}

func TestOnlyKernelsKnownToBeSafeGetALimit(t *testing.T) {
	safe := []string{
		"5.4.0-216-generic", "5.10.0-35-arm64", "5.15.0-1089-azure", "6.1.0-61-cloud-amd64", "6.8.0-1031-gke", "6.9.12",
		"6.6.97+",
		"5.10.238-234.956.amzn2.x86_64", "6.1.141-165.249.amzn2023.aarch64", "6.6.92.2-2.azl3", "6.6.95-flatcar",
		"6.12.78", "6.12.122+deb12-cloud-amd64", "6.12.80-106.156.amzn2023.x86_64", "6.17.3", "6.17.13-300.fc43.x86_64",
		"6.18.0-rc1", "6.18.0-9-generic", "6.19.2-talos", "7.0.0-14-generic",
	}
	unsafe := []string{
		"6.10.0-rc1", "6.10.14-linuxkit", "6.11.0-29-generic", "6.12.9", "6.12.77", "6.12.74+deb13+1-amd64", "6.12.46+",
		"6.13.80", racyKernel, "6.16.12", "6.17.2",
		// These hide their stable number.
		"6.17.0-8-generic", "6.12.0-55.9.1.el10_0.x86_64", "6.12.0-160000.5-default", "6.12",
		// Their makers bring newer code to an old number, or are unknown.
		"5.14.0-570.12.1.el9_6.x86_64", "4.18.0-553.el8_10.x86_64", "6.4.0-150700.53.3-default", "6.4.0-150600.8.5-azure",
		"6.4.0-20-default", "6.6.0-72.0.0.76.oe2403sp1.x86_64", "6.6.30-custom",
		"", "7", "linux",
	}
	for want, releases := range map[bool][]string{true: safe, false: unsafe} {
		for _, release := range releases {
			n := newNode(t)
			n.setKernel(release)
			n.settings.RemovableDisks = true
			n.start()
			report := n.tick()
			if report.UnsafeKernel == want || report.Protected != want {
				t.Errorf("%q: got %+v", release, report)
			}
			if want {
				n.wantWrites("batch", floor, release)
			} else {
				n.wantNoWrite(release)
			}
		}
	}
}

func TestAnUnsafeKernelIsMeasuredAndNeverWrittenTo(t *testing.T) {
	for name, edit := range map[string]func(*fakeNode){
		"by default":      func(*fakeNode) {},
		"a fixed maximum": func(n *fakeNode) { n.settings.Maximum = policy.Maximum{Write: 1000} },
		"no release":      func(n *fakeNode) { n.must(os.Remove(filepath.Join(n.root, "proc/sys/kernel/osrelease"))) },
	} {
		n := newNode(t)
		n.setKernel(racyKernel)
		edit(n)
		n.start()
		n.tick()
		report := n.tick()
		want := diskstats.Use{Writes: 800, HPWrites: 300, BEWrites: 500, ReadLimit: -1, WriteLimit: -1}
		if *report.Use != want || report.Problem != diskstats.KernelUnsafe {
			t.Errorf("%s: got %+v and %+v", name, report, report.Use)
		}
		n.part.Audit(n.now)
		n.part.Release(n.now)
		n.wantNoWrite(name)
	}
}

func TestTheOperatorCanVouchForAKernel(t *testing.T) {
	n := newNode(t)
	n.setKernel(racyKernel)
	n.start()
	n.tick()
	n.settings.PatchedKernel = true
	if report := n.tick(); !report.Protected || report.UnsafeKernel {
		t.Errorf("got %+v", report)
	}
	n.wantWrites("batch", floor, "the kernel is patched")
	n.settings.PatchedKernel = false
	n.tick()
	n.wantNoTrace("the operator has taken that back")
}

// A disk that takes the number of another has no limits, so giving one back would be its first.
func TestNothingIsGivenBackToADiskWithoutLimits(t *testing.T) {
	n := newNode(t)
	n.write("kubepods/podbatch/io.max", "999:0 rbps=max wbps=1048576 riops=max wiops=max\n")
	n.start()
	n.tick()
	n.write("kubepods/io.max", "")
	n.write("kubepods/podbatch/io.max", "")
	n.setKernel(racyKernel)
	n.start()
	n.wantNoWrite("the disk was replaced")
	n.wantNoTrace("the disk was replaced")
}
