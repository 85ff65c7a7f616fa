package slo

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// maxPattern bounds a regular expression, which is run on every series of every scrape.
const maxPattern = 256

// selector chooses series of a histogram, as in PromQL: request_seconds{route=~"/api/.*",code!="500"}.
type selector struct {
	// name has no _bucket at its end.
	name     string
	matchers []matcher
}

// matcher is a condition on one label.
type matcher struct {
	label, value string
	// pattern is nil for the operators = and !=.
	pattern *regexp.Regexp
	negated bool
}

func (m matcher) matches(value []byte) bool {
	if m.pattern != nil {
		return m.pattern.Match(value) != m.negated
	}
	return (string(value) == m.value) != m.negated
}

var errSelector = errors.New(`write a histogram's name and any label matchers, such as request_seconds{route="/buy"}`)

func parseSelector(text string) (selector, error) {
	name, rest := cutName(text)
	s := selector{name: strings.TrimSuffix(name, "_bucket")}
	if s.name == "" {
		return s, errSelector
	}
	if rest == "" {
		return s, nil
	}
	rest, opened := strings.CutPrefix(rest, "{")
	rest, closed := strings.CutSuffix(rest, "}")
	if !opened || !closed {
		return s, errSelector
	}
	for strings.TrimSpace(rest) != "" {
		m, after, err := cutMatcher(rest)
		if err != nil {
			return s, err
		}
		s.matchers = append(s.matchers, m)
		if after != "" && !strings.HasPrefix(after, ",") {
			return s, errSelector
		}
		rest = strings.TrimPrefix(after, ",")
	}
	return s, nil
}

// cutName splits off the name of a metric or label, without the space around it.
func cutName(text string) (name, rest string) {
	text = strings.TrimSpace(text)
	rest = strings.TrimLeftFunc(text, func(r rune) bool {
		return r == '_' || r == ':' || 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9'
	})
	return text[:len(text)-len(rest)], strings.TrimSpace(rest)
}

// cutMatcher splits off one matcher, such as route=~"/api/.*".
func cutMatcher(text string) (m matcher, rest string, err error) {
	m.label, text = cutName(text)
	rest = strings.TrimLeft(text, "=!~")
	operator := text[:len(text)-len(rest)]
	rest = strings.TrimSpace(rest)
	quoted, err := strconv.QuotedPrefix(rest)
	if err != nil || m.label == "" {
		return m, "", errSelector
	}
	if m.label == "le" {
		return m, "", errors.New("do not match on le: a quantile needs all the buckets")
	}
	m.value, _ = strconv.Unquote(quoted) // QuotedPrefix has checked it.
	m.negated = strings.HasPrefix(operator, "!")
	switch operator {
	case "=", "!=":
	case "=~", "!~":
		m.pattern, err = compileAnchored(m.value)
		if err != nil {
			return m, "", fmt.Errorf("the matcher for %.60s needs a regular expression of up to %d bytes, with no {n,m}",
				m.label, maxPattern)
		}
	default:
		return m, "", errSelector
	}
	return m, strings.TrimSpace(rest[len(quoted):]), nil
}

// countedRepeat matches {n} and {n,m}, with which a short pattern compiles to megabytes.
const countedRepeat = `\{\d+(,\d*)?\}`

// compileAnchored returns an expression that must match a whole value, as in PromQL.
func compileAnchored(pattern string) (*regexp.Regexp, error) {
	if len(pattern) > maxPattern || regexp.MustCompile(countedRepeat).MatchString(pattern) {
		return nil, errSelector
	}
	// The pattern must be valid by itself, so that it cannot close the group around it.
	_, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	return regexp.Compile("^(?s:" + pattern + ")$")
}
