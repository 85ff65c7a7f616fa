package release

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"gleaner.dev/gleaner/internal/setting"
)

const (
	schemaFile = "values.schema.json"
	configHelp = "The agent's config file, which takes any key of docs/reference/config.md. A change restarts no pod."
)

// configProperty finds the generated half of the schema by its indentation.
var configProperty = regexp.MustCompile(`(?ms)^    "config": \{$.*?^    \}`)

// withConfig replaces the property config in the text of the chart's schema.
func withConfig(schema string, keys []setting.Key) (string, error) {
	if !configProperty.MatchString(schema) {
		return "", errors.New(`the property "config" must start and end on lines of its own, indented by four spaces`)
	}
	var properties []string
	for _, section := range sections(keys) {
		var lines []string
		for _, key := range section {
			name := key.Name[strings.Index(key.Name, ".")+1:]
			lines = append(lines, fmt.Sprintf(`%q: {"description": %q, %s`, name, key.Help, schemaOf(key)[1:]))
		}
		if name, _, nested := strings.Cut(section[0].Name, "."); nested {
			lines = []string{object(name, "", lines)}
		}
		properties = append(properties, lines...)
	}
	notes := fmt.Sprintf(`"$comment": %q,`+"\n"+`"description": %q,`+"\n",
		"make manifest writes this property from the keys' declarations in the agent's source.", configHelp)
	return configProperty.ReplaceAllLiteralString(schema, indent(indent(object("config", notes, properties)))), nil
}

// sections groups keys that are in the order of a printed config.
func sections(keys []setting.Key) (all [][]setting.Key) {
	var open string
	for _, key := range keys {
		section, _, _ := strings.Cut(key.Name, ".")
		if section != open {
			open = section
			all = append(all, nil)
		}
		all[len(all)-1] = append(all[len(all)-1], key)
	}
	return all
}

func object(name, notes string, properties []string) string {
	body := notes + `"type": ["object", "null"],` + "\n" + `"additionalProperties": false,` + "\n" +
		`"properties": {` + "\n" + indent(strings.Join(properties, ",\n")) + "\n}"
	return fmt.Sprintf("%q: {\n%s\n}", name, indent(body))
}

func indent(text string) string { return "  " + strings.ReplaceAll(text, "\n", "\n  ") }

var leadingType = regexp.MustCompile(`^\{"type": ("\w+")`)

// schemaOf has Helm answer a bad value with the key's range in words. It would else print the patterns that failed.
// A list keeps Helm's own message, which names the item. Null is always taken, and stands for the default.
func schemaOf(key setting.Key) string {
	schema, words := key.Schema, key.Range
	if key.Durations != nil {
		schema = fmt.Sprintf(`{"allOf": [%s], "not": {"pattern": %q}}`, schema, outOfRange(*key.Durations))
		words = "a duration with its unit, from " + words
	}
	if !strings.Contains(schema, `"pattern"`) || strings.HasPrefix(schema, `{"type": "array"`) {
		return leadingType.ReplaceAllString(schema, `{"type": [$1, "null"]`)
	}
	return fmt.Sprintf(`{"if": %s, "else": {"const": %q}}`, setting.AnyOf(`{"type": "null"}`, schema), words)
}

// outOfRange returns a pattern for the durations outside a range that are a whole number of one unit, such as 10m.
// The others, such as 0.05s and 1m30s, are left to the agent.
func outOfRange(span setting.DurationRange) string {
	var patterns []string
	for _, unit := range []string{"ms", "s", "m", "h"} {
		one, _ := time.ParseDuration("1" + unit) // These are Go's own units.
		least, most := int((span.Least+one-1)/one), int(span.Most/one)
		numbers := append(numbersBelow(least), numbersAbove(most)...)
		patterns = append(patterns, "("+strings.Join(numbers, "|")+") ?"+unit)
	}
	return "^(" + strings.Join(patterns, "|") + ")$"
}

func numbersAbove(bound int) []string {
	digits := strconv.Itoa(bound)
	patterns := []string{fmt.Sprintf("[1-9][0-9]{%d,}", len(digits))}
	for i, digit := range digits {
		if digit < '9' {
			patterns = append(patterns, withDigit(digits, i, digit+1, '9'))
		}
	}
	return patterns
}

func numbersBelow(bound int) (patterns []string) {
	digits := strconv.Itoa(bound)
	if len(digits) > 1 {
		patterns = append(patterns, fmt.Sprintf("[0-9]{1,%d}", len(digits)-1))
	}
	for i, digit := range digits {
		if digit > '0' {
			patterns = append(patterns, withDigit(digits, i, '0', digit-1))
		}
	}
	return patterns
}

// withDigit matches the numbers of the same length that first differ from digits at one place.
func withDigit(digits string, place int, from, to rune) string {
	return fmt.Sprintf("%s[%c-%c]%s", digits[:place], from, to, strings.Repeat(`\d`, len(digits)-place-1))
}
