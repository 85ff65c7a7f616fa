package disk

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"
)

// From Linux 6.10 (a3166c51702b), the first limit that is written for a disk sets throttling up for it, even if
// it is "no limit". A request that races that write dereferences NULL, and the kubelet sets panic_on_oops.
// That is CVE-2025-40147, and bd9fd5be6bc0 fixes it.
var (
	firstWithRace = version.MajorMinor(6, 10)
	firstWithFix  = version.MajorMinor(6, 18)
	// stableFixes holds the first release with the fix of each older series that has one.
	stableFixes = []*version.Version{version.MustParseGeneric("6.12.78"), version.MustParseGeneric("6.17.3")}
)

// followsStable matches the releases that are built on upstream's stable series, none of which took the race.
// The number of any other says little: Red Hat and SUSE put a newer block layer under an old one.
var followsStable = regexp.MustCompile(`^\d+\.\d+\.\d+(` + strings.Join([]string{
	`\+?`,                             // upstream, Bottlerocket and Container-Optimized OS
	`-\d+-(cloud-|rt-)?(amd64|arm64)`, // Debian
	`-\d+-(generic|aws|azure|gcp|gke|oracle|kvm|lowlatency|nvidia|raspi)(-64k|-fde|-fips)?`, // Ubuntu
	`-[\d.]+\.amzn2(023)?\.\w+`, // Amazon Linux
	`\.\d+-\d+\.(cm2|azl3)`,     // Azure Linux
	`-(flatcar|talos|linuxkit)`,
}, "|") + `)$`)

// survivesFirstLimit reports whether a kernel is known not to have the race. Ubuntu's 6.17.0-8 and
// Red Hat's 6.12.0-55 hide their stable number, and so are not.
func survivesFirstLimit(release string) bool {
	number, err := version.ParseGeneric(release)
	if err != nil {
		return false
	}
	if number.LessThan(firstWithRace) {
		return followsStable.MatchString(release)
	}
	return number.AtLeast(firstWithFix) || slices.ContainsFunc(stableFixes, func(fix *version.Version) bool {
		return number.Minor() == fix.Minor() && number.AtLeast(fix)
	})
}

// kernelRelease returns what `uname -r` prints, or "" if that cannot be read.
func (o Options) kernelRelease() string {
	release, err := os.ReadFile(filepath.Join(o.ProcMount, "sys/kernel/osrelease"))
	if err != nil {
		return ""
	}
	return strings.TrimSpace(string(release))
}

// mayLimit reports whether the kernel may be given a disk's first limit.
func (d *part) mayLimit() bool { return d.safeKernel || d.settings.PatchedKernel }
