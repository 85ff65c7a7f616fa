package units_test

import (
	"fmt"

	"gleaner.dev/gleaner/pkg/units"
)

func Example() {
	minimum := units.Amount{Share: 5}.On(8 * units.Core)
	fmt.Println(minimum, "is a quota of", minimum.Per(units.DefaultPeriod))
	// Output: 400m is a quota of 40ms/100ms
}
