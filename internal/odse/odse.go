// Package odse turns the replies of energy vendors' systems into ODS-E records,
// the interchange format published by Asoba Corporation.
//
// A reply converts whole or not at all: whatever cannot be read with certainty
// leaves the caller with the original.
package odse

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
	"unicode"
)

// A vendor is the shapes that its replies take, and the other names that its servers go by.
type vendor struct {
	shapes  []shape
	aliases []string
}

var vendors = sync.OnceValue(func() map[string]vendor {
	return map[string]vendor{
		"byd":            {byd(), nil},
		"byd-bess":       {byd(), nil},
		"enphase":        {enphase(), []string{"envoy"}},
		"eskom":          {eskom(), nil},
		"eskom-amr":      {eskomAMR(), []string{"nrs049"}},
		"fimer":          {fimer(), []string{"auroravision"}},
		"fronius":        {fronius(), nil},
		"higeco":         {higeco(), nil},
		"huawei":         {huawei(), []string{"fusionsolar"}},
		"nordex":         {nordex(), nil},
		"siemens-gamesa": {siemensGamesa(), []string{"sgre"}},
		"sma":            {sma(), nil},
		"solaredge":      {solarEdge(), nil},
		"solarman":       {solarman(), []string{"logger"}},
		"solaxcloud":     {solaxCloud(), []string{"solax"}},
		"solis":          {solis(), []string{"soliscloud"}},
		"sungrow":        {sungrow(), []string{"isolarcloud"}},
		"sungrow-bess":   {sungrowBESS(), []string{"powertitan", "sungrow-powertitan"}},
		"switch":         {switchMeter(), nil},
		"terraco":        {terraco(), nil},
		"vestas":         {vestas(), nil},
	}
})

// Vendors returns the vendors' names in order.
func Vendors() []string { return slices.Sorted(maps.Keys(vendors())) }

// Vendor returns the vendor that a server is named for: the first word of the name,
// or pair of words, that is a vendor's name or alias.
func Vendor(serverName string) (vendor string, ok bool) {
	words := strings.FieldsFunc(strings.ToLower(serverName), separates)
	for i := range words {
		pair := strings.Join(words[i:min(i+2, len(words))], "-")
		for _, word := range []string{pair, words[i]} {
			for name, v := range vendors() {
				if word == name || slices.Contains(v.aliases, word) {
					return name, true
				}
			}
		}
	}
	return "", false
}

func separates(r rune) bool { return !unicode.IsLetter(r) && !unicode.IsDigit(r) }

// Known reports whether Normalize accepts vendor: one of Vendors, alone or with the
// time zone of the site's clock, as in "huawei@Africa/Johannesburg".
func Known(vendor string) bool {
	_, _, ok := parseVendor(vendor)
	return ok
}

func parseVendor(vendor string) (name string, site *time.Location, ok bool) {
	name, zone, zoned := strings.Cut(vendor, "@")
	_, ok = vendors()[name]
	if zoned {
		site = loadZone(zone)
	}
	return name, site, ok && (site != nil || !zoned)
}

// Normalize returns a line that names the vendor, then payload's records as a one-line
// JSON array. An error says why the caller should keep payload as it is, and may quote it.
func Normalize(vendor, payload string) (string, error) {
	name, site, ok := parseVendor(vendor)
	if !ok {
		return "", fmt.Errorf("unknown vendor %q", vendor)
	}
	records, err := convert(vendors()[name].shapes, payload, site)
	if err != nil {
		return "", err
	}
	heading := "[ODS-E normalized · source: " + name + "]\n["
	size := len(heading)
	for _, record := range records {
		size += len(record) + len(",")
	}
	var out strings.Builder
	out.Grow(size)
	out.WriteString(heading)
	for i, record := range records {
		if i > 0 {
			out.WriteByte(',')
		}
		out.Write(record)
	}
	out.WriteByte(']')
	return out.String(), nil
}
