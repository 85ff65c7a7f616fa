package memory

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	quantity "k8s.io/apimachinery/pkg/api/resource"

	"gleaner.dev/gleaner/internal/setting"
	"gleaner.dev/gleaner/pkg/units"
)

// Settings are the operator's choices.
type Settings struct {
	Protect bool
	// Headroom is zero for auto.
	Headroom units.MemoryAmount
	// Offered is set if the node offers batch memory.
	Offered bool
}

// DefaultSettings returns the settings of an agent without a config file.
func DefaultSettings() Settings { return *setting.Reset(new(Settings)) }

// Keys implements [setting.Group].
func (s *Settings) Keys() []setting.Key {
	return []setting.Key{
		setting.One("memory.protect", &s.Protect, true, setting.Bool,
			"Limits BE pods' memory, and kills them if it must, before a service loses memory."),
		setting.One("memory.headroom", &s.Headroom, units.MemoryAmount{}, headroomType,
			"The minimum headroom: the memory to keep free for services, "+
				"as a share of allocatable memory or as an amount such as `2Gi`. "+
				"`auto` is 12% of the first 24 GiB and 4% of the rest. At most half of a node is kept free."),
	}
}

// Complete implements [setting.Completer].
func (s *Settings) Complete(file setting.File) error {
	const offer = "cluster.batchMemory"
	s.Offered = file.IsOn(offer)
	if s.Offered && !s.Protect {
		return fmt.Errorf("%s needs %s, or nothing would take the memory back for a service: "+
			"turn the offer off, or the protection on", file.Where(offer), file.Where("memory.protect"))
	}
	return nil
}

const (
	leastHeadroom     = 16 * units.MiB
	mostHeadroom      = 1 << 50
	mostHeadroomShare = 50
	// sizePattern takes the units of Kubernetes as people write them, such as 2Gi, 2 GiB and 500MB. A lower-case m
	// is a thousandth of a byte there, and so no unit here.
	sizePattern = `([0-9]{1,7}(?:\.[0-9]{1,9})?)[\s\pZ]*(Ki|[MGT]i?)B?`
)

var sizeWithUnit = regexp.MustCompile(`^` + sizePattern + `$`)

var headroomType = setting.Or(setting.Auto, setting.Type[units.MemoryAmount]{
	Range: fmt.Sprintf("a percentage up to %d%%, or an amount from %v", mostHeadroomShare, leastHeadroom),
	Schema: setting.AnyOf(
		setting.Matching(`(([1-9]|[1-4][0-9])(\.[0-9]+)?|0?\.[0-9]*[1-9][0-9]*|50(\.0+)?) *%`),
		// The second pattern refuses less than 16 of Mi or M.
		`{"allOf": [`+setting.Matching(sizePattern)+`], "not": {"pattern": "^ *(1[0-5]|[0-9])([.][0-9]+)? *M"}}`,
	),
	Parse: parseHeadroom, Format: formatHeadroom,
})

func parseHeadroom(text string) (units.MemoryAmount, error) {
	if strings.HasSuffix(text, "%") {
		share, err := setting.Percent.Parse(text)
		if err == nil && share > mostHeadroomShare {
			err = fmt.Errorf("%s is the share to keep free, and may be %d%% at most", text, mostHeadroomShare)
		}
		return units.MemoryAmount{Share: share}, err
	}
	if match := sizeWithUnit.FindStringSubmatch(text); match != nil {
		size, err := quantity.ParseQuantity(match[1] + match[2])
		if err == nil && size.CmpInt64(int64(leastHeadroom)) >= 0 && size.CmpInt64(mostHeadroom) <= 0 {
			return units.MemoryAmount{Fixed: units.Bytes(size.Value())}, nil
		}
	}
	return units.MemoryAmount{}, fmt.Errorf("%q is not auto, a share of the node such as 10%%, "+
		"or at least %v with its unit, such as 500Mi or 2Gi", text, leastHeadroom)
}

func formatHeadroom(a units.MemoryAmount) string {
	switch {
	case a.Fixed == 0:
		return a.Share.String()
	case a.Fixed%units.MiB == 0:
		return quantity.NewQuantity(int64(a.Fixed), quantity.BinarySI).String()
	}
	return strconv.FormatFloat(float64(a.Fixed)/1e6, 'f', -1, 64) + "M"
}
