package setting

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/validation"

	"gleaner.dev/gleaner/pkg/units"
)

// Auto leaves the choice of a value to the agent.
const Auto = "auto"

// Bool is a switch.
var Bool = Type[bool]{
	Range: "true or false", Schema: `{"type": "boolean"}`, Format: strconv.FormatBool,
	Parse: func(text string) (bool, error) {
		switch strings.ToLower(text) {
		case "true", "yes", "on":
			return true, nil
		case "false", "no", "off":
			return false, nil
		}
		return false, fmt.Errorf("%q is neither true nor false", text)
	},
}

// Text is any text.
var Text = Type[string]{
	Range: "text", Schema: `{"type": "string"}`, Format: strconv.Quote,
	Parse: func(text string) (string, error) {
		if strings.ContainsRune(text, utf8.RuneError) {
			return "", errors.New("this is not valid text: save the file as UTF-8")
		}
		return text, nil
	},
}

// Matching returns the schema of a text that matches a pattern, with any spaces around it.
func Matching(pattern string) string {
	return fmt.Sprintf(`{"type": "string", "pattern": %q}`, `^\s*(`+pattern+`)\s*$`)
}

// AnyOf returns the schema of a value that fits one of some schemas.
func AnyOf(schemas ...string) string { return `{"anyOf": [` + strings.Join(schemas, ", ") + `]}` }

// Name is an item of a list that is kept as it is written, if check takes it.
func Name(inWords, schema string, check func(string) error) Type[string] {
	return Type[string]{
		Range: inWords, Schema: schema,
		Parse:  func(text string) (string, error) { return text, check(text) },
		Format: func(text string) string { return text },
	}
}

// NamespacePattern is the name of a namespace, in which * stands for any text.
var NamespacePattern = Name(
	"namespaces, in which * stands for any text",
	Matching(`[a-z0-9*]([a-z0-9*-]{0,61}[a-z0-9*])?`),
	CheckNamespace,
)

// CheckNamespace refuses a name or pattern that no namespace could have.
func CheckNamespace(text string) error {
	if len(validation.IsDNS1123Label(strings.ReplaceAll(text, "*", "x"))) > 0 {
		return fmt.Errorf("%q cannot be the name of a namespace: "+
			"use lower-case letters, digits and hyphens, and in a pattern * for any text", text)
	}
	return nil
}

// DurationRange includes both of its ends.
type DurationRange struct{ Least, Most time.Duration }

// String leaves out the zeros that Go prints after minutes and hours.
func (r DurationRange) String() string {
	return strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(fmt.Sprint(r.Least, " to ", r.Most))
}

// spaceAtUnit matches the spaces in "1 m 30 s", but not one between two digits.
var spaceAtUnit = regexp.MustCompile(`[\s\pZ]*(\pL+)[\s\pZ]*`)

// Duration is a time with its unit.
func Duration(least, most time.Duration) Type[time.Duration] {
	span := &DurationRange{least, most}
	return Type[time.Duration]{
		Range: span.String(), Durations: span, Format: time.Duration.String,
		Schema: Matching(`(([0-9]+\.?[0-9]*|\.[0-9]+) ?(ns|us|µs|ms|s|m|h))+`),
		Parse: func(text string) (time.Duration, error) {
			d, err := time.ParseDuration(spaceAtUnit.ReplaceAllString(text, "$1"))
			if err != nil {
				return 0, fmt.Errorf("%q is not a duration with a unit, such as 1s or 100ms", text)
			}
			if d < least || d > most {
				return 0, fmt.Errorf("%s is out of range: use %v", text, span)
			}
			return d, nil
		},
	}
}

// Number is a plain number, from least to most.
func Number[T ~float64](least, most float64) Type[T] {
	span := fmt.Sprint(least, " to ", most)
	return Type[T]{
		Range: span, Schema: fmt.Sprintf(`{"type": "number", "minimum": %v, "maximum": %v}`, least, most),
		Format: func(value T) string { return strconv.FormatFloat(float64(value), 'f', -1, 64) },
		Parse: func(text string) (T, error) {
			value, err := strconv.ParseFloat(text, 64)
			switch {
			case err != nil:
				return 0, fmt.Errorf("%q is not a number, such as 0.25", text)
			case value >= least && value <= most:
				return T(value), nil
			}
			return 0, fmt.Errorf("%s is out of range: use %s", text, span)
		},
	}
}

// percentPattern leaves a number with an exponent for the agent to judge.
const percentPattern = `\+?0*(100(\.0*)?|[1-9][0-9]?(\.[0-9]*)?|\.[0-9]*[1-9][0-9]*|[0-9.][\w.]*[eEpP_][\w.+-]+)\s*%`

// Percent needs its sign, since 1 could mean all of it or a hundredth.
var Percent = Type[units.Percent]{
	Range: "a percentage above 0% and up to 100%", Schema: Matching(percentPattern), Format: units.Percent.String,
	Parse: func(text string) (units.Percent, error) {
		number, signed := strings.CutSuffix(text, "%")
		value, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
		switch {
		case !signed || err != nil:
			return 0, fmt.Errorf("%q is not a percentage with its sign, such as 90%% or 2.5%%", text)
		case value > 0 && value <= 100:
			return units.Percent(value), nil
		}
		return 0, fmt.Errorf("%s is out of range: use more than 0%% and at most 100%%", text)
	},
}

// Or adds a word, such as [Auto], that stands for the zero value.
func Or[T comparable](word string, kind Type[T]) Type[T] {
	var zero T
	return Type[T]{
		Range: word + ", or " + kind.Range, Schema: AnyOf(Matching("(?i:"+word+")"), kind.Schema),
		Parse: func(text string) (T, error) {
			if strings.EqualFold(text, word) {
				return zero, nil
			}
			return kind.Parse(text)
		},
		Format: func(value T) string {
			if value == zero {
				return word
			}
			return kind.Format(value)
		},
	}
}
