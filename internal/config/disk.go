package config

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"gleaner.dev/gleaner/internal/excerpt"
	"gleaner.dev/gleaner/pkg/units"
)

// deviceName matches 8:0, sda, /dev/nvme0n1 and dm-0.
var deviceName = regexp.MustCompile(`^(|(0|[1-9][0-9]{0,3}):(0|[1-9][0-9]{0,6})|(/dev/)?[a-z][a-z0-9_-]{0,31})$`)

func parseDevice(text string) (string, error) {
	if !deviceName.MatchString(text) {
		return "", fmt.Errorf("%q is neither the kernel's name of a disk, such as nvme0n1 or dm-0, nor its number, such as \"8:0\"", text)
	}
	return text, nil
}

// parseIOPS refuses a fraction, and so also 1.500 for fifteen hundred.
func parseIOPS(text string) (units.IOPS, error) {
	const least, most = 10, 100_000_000
	if strings.EqualFold(text, auto) {
		return 0, nil
	}
	n, err := strconv.ParseInt(strings.TrimSuffix(text, ".0"), 10, 64)
	if err != nil || n < least || n > most {
		return 0, fmt.Errorf("%q is neither auto nor a whole number of requests a second from %d to %d, such as 3000", text, least, most)
	}
	return units.IOPS(n), nil
}

func formatIOPS(n units.IOPS) string {
	if n == 0 {
		return auto
	}
	return strconv.FormatInt(int64(n), 10)
}

const blkioController = "blkio_controller"

// blkioKeys says what be-controller's keys in that section stand for. The last is its opposite.
var blkioKeys = map[string]string{"block_dev": "disk.device", "max_rd_iops": "disk.maxReadIOPS", "max_wr_iops": "disk.maxWriteIOPS", "disabled": "disk.protect"}

// convertBlkio never fails, and changes no setting: a file with any such section has always been accepted, and an
// upgrade must not start a limit that was written for another program. Gleaner's own keys in the file win.
func (c *Config) convertBlkio(r *reader) {
	if r.blkio == nil {
		return
	}
	adopted := Config{Disk: c.Disk}
	for i := 0; r.blkio.Kind == yaml.MappingNode && i+1 < len(r.blkio.Content); i += 2 {
		name, value := r.blkio.Content[i], resolve(r.blkio.Content[i+1])
		k, _ := lookUp(adopted.keys(), blkioKeys[name.Value])
		if k == nil || r.setBy[k.name] != "" || isNull(value) {
			continue
		}
		before := adopted.Disk
		if err := k.read(value); err != nil {
			adopted.Disk = before
			c.Warnings = append(c.Warnings, fmt.Sprintf("line %d: %s.%s cannot be converted: %v", name.Line, blkioController, name.Value, excerpt.Error(err)))
		} else if name.Value == "disabled" {
			adopted.Disk.Protect = !adopted.Disk.Protect
		}
	}
	warning := "an agent ignores " + blkioController + ", and there is nothing in it to adopt: remove it"
	if adopted.Disk != c.Disk {
		c.Adopted = &adopted.Disk
		warning = "an agent ignores " + blkioController + ": to adopt it, put the section disk that `gleaner config check` prints in its place"
	}
	c.Warnings = append(c.Warnings, warning)
}

// Converted is [Config.String] with the keys under blkio_controller adopted.
func (c Config) Converted() string {
	if c.Adopted == nil {
		return c.String()
	}
	c.Disk = *c.Adopted
	return strings.Replace(c.String(), "\ndisk:\n", "\ndisk: # converted from "+blkioController+", and in force only once an agent gets these keys\n", 1)
}
