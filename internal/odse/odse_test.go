package odse

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/go-json-experiment/json"
)

func TestVendorByName(t *testing.T) {
	for server, want := range map[string]string{
		"energy-huawei": "huawei", "SolarEdge": "solaredge", "prod_fusionsolar_v2": "huawei", "mcp.solax": "solaxcloud",
		"sungrow": "sungrow", "sungrow-bess": "sungrow-bess", "site_Sungrow_PowerTitan": "sungrow-bess",
		"eskom-api": "eskom", "my-eskom-amr": "eskom-amr", "nrs049": "eskom-amr",
		"Siemens Gamesa": "siemens-gamesa", "byd": "byd", "byd_bess": "byd-bess", "vestas-nordex": "vestas",
		"": "", "siemens": "", "smartthings": "", "csv": "", "generic": "", "filesystem": "",
	} {
		if got, ok := Vendor(server); got != want || ok != (want != "") {
			t.Errorf("Vendor(%q) = %q, %v; want %q", server, got, ok, want)
		}
	}
}

func TestKnown(t *testing.T) {
	for vendor, want := range map[string]bool{
		"huawei": true, "huawei@Africa/Johannesburg": true, "huawei@+05:30": true, "huawei@UTC": true,
		"": false, "generic": false, "huawei@": false, "huawei@Local": false, "huawei@CST": false, "huawei@Mars/Gale": false,
	} {
		if Known(vendor) != want {
			t.Errorf("Known(%q) is not %v", vendor, want)
		}
	}
}

func TestOutput(t *testing.T) {
	got, _ := Normalize("solarman", "Time,Generation\n2026-03-04 12:00,100\n2026-03-04 12:05,100.6\n")
	const want = `[ODS-E normalized · source: solarman]
[{"timestamp":"2026-03-04T12:00:00Z","kWh":0,"error_type":"unknown","error_code":"inferred"},` +
		`{"timestamp":"2026-03-04T12:05:00Z","kWh":0.6,"error_type":"unknown","error_code":"inferred"}]`
	if got != want {
		t.Errorf("got %s", got)
	}
}

// A sample is a payload and the values of some fields in each of its records, as JSON.
// A null says that the record lacks the field; an empty want, that the original is kept.
type sample struct{ name, vendor, payload, want string }

func check(t *testing.T, samples []sample) {
	for _, s := range samples {
		t.Run(s.vendor+" "+s.name, func(t *testing.T) {
			records := decode(t, s.vendor, s.payload)
			if s.want == "" {
				if records != nil {
					t.Errorf("want the original, got %v", records)
				}
				return
			}
			var want map[string][]any
			if err := json.Unmarshal([]byte("{"+s.want+"}"), &want); err != nil {
				t.Fatal(err)
			}
			for name, values := range want {
				if d := diff(values, column(records, name)); d != "" {
					t.Errorf("%s: %s", name, d)
				}
			}
		})
	}
}

// series is Huawei's CSV with 12 kW at each of the times.
func series(times ...string) string {
	return "timestamp,power\n" + strings.Join(times, ",12\n") + ",12\n"
}

func TestTimes(t *testing.T) {
	var samples []sample
	for spelled, want := range map[string]string{
		"2026-03-04 12:00:00":                   "2026-03-04T12:00:00Z",
		"2026/3/4 12:00":                        "2026-03-04T12:00:00Z",
		"2026-03-04":                            "2026-03-04T00:00:00Z",
		"2026-03-04T12:00:00.750Z":              "2026-03-04T12:00:00+00:00",
		"2026-03-04 12:00:00 -0330":             "2026-03-04T12:00:00-03:30",
		"2026-03-04 12:00:00 UTC":               "2026-03-04T12:00:00+00:00",
		"2026-07-04T12:00+02:00[Europe/Berlin]": "2026-07-04T12:00:00+02:00",
		"2026-03-29 03:00 Europe/Berlin":        "2026-03-29T03:00:00+02:00",
		"1772625600.5":                          "2026-03-04T12:00:00Z",
		"1772625600000":                         "2026-03-04T12:00:00Z",
	} {
		samples = append(samples, sample{spelled, "huawei", series(spelled), `"timestamp":["` + want + `"]`})
	}
	for _, spelled := range []string{
		"", "04/03/2026 12:00", "26-03-04", "2026-02-30", "12:00:00", "20260304", "46085.5", "1.7726E+09", "0",
		"2026-03-04 01:00 PM", "2026-03-04 12:00 CST", "2026-03-29 02:30 Europe/Berlin", "2026-10-25 02:30 Europe/Berlin",
	} {
		samples = append(samples, sample{spelled, "huawei", series("2026-03-04 11:55", spelled), ""})
	}
	check(t, append(samples, []sample{
		{"offsets disagree", "huawei", series("2026-03-04 12:00+01:00", "2026-03-04 13:05+02:00", "2026-03-04 13:10"), ""},
		{"date and time apart", "solaredge", "date,time,totalActivePower\n2026-03-04,12:15,4000", `"timestamp":["2026-03-04T12:15:00Z"]`},
		{"blank time of day", "eskom", "Date,Time,Total Demand\n2026-03-04,,4", ""},
		{"time of day in an unknown column", "eskom", "Date,Hour,Total Demand\n2026-03-04,1,4\n2026-03-04,2,5", ""},
	}...))
}

func TestInterval(t *testing.T) {
	at := func(clocks string) string {
		return series(strings.Split("2026-03-04 "+strings.ReplaceAll(clocks, " ", "|2026-03-04 "), "|")...)
	}
	check(t, []sample{
		{"one row", "huawei", at("12:00"), `"kWh":[1]`},
		{"missing rows", "huawei", at("12:00 12:05 14:00"), `"kWh":[1,1,1]`},
		{"jitter", "huawei", at("12:00:00 12:05:04 12:09:58"), `"kWh":[1,1,1]`},
		{"every minute", "huawei", at("12:00 12:01 12:02"), `"kWh":[0.2,0.2,0.2]`},
		{"hourly, newest first", "huawei", at("14:00 13:00 12:00"), `"kWh":[12,12,12]`},
		{"spot readings", "huawei", at("06:00 12:00 18:00"), `"kWh":[1,1,1]`},
		{"two devices", "huawei", at("12:00 12:00 12:05 12:05"), `"kWh":[1,1,1,1]`},
		{"two devices out of step", "huawei", at("12:00:00 12:00:03 12:05:00 12:05:03"), ""},
	})
}

func TestRunningTotals(t *testing.T) {
	const header = "Time,Generation\n"
	check(t, []sample{
		{"newest first", "solarman", header + "2026-03-04 12:10,53\n2026-03-04 12:05,51\n2026-03-04 12:00,50", `"kWh":[2,1,0]`},
		{"over days", "solarman", header + "2026-03-04,50\n2026-03-05,70", `"kWh":[0,20]`},
		{"reset at midnight", "solarman", header + "2026-03-04 23:55,50\n2026-03-05 00:00,0\n2026-03-05 09:00,2", `"kWh":[0,0,2]`},
		{"glitch", "solarman", header + "2026-03-04 12:00,50\n2026-03-04 12:05,0\n2026-03-04 12:10,51", ""},
		{"two devices", "solarman", header + "2026-03-04 12:00,50\n2026-03-04 12:00,900", ""},
		{"two inverters", "solaxcloud", `{"result":[
			{"inverterSN":"A","uploadTime":"2026-03-04 12:00:00","acpower":1200,"yieldtoday":5},
			{"inverterSN":"B","uploadTime":"2026-03-04 12:00:07","acpower":2400,"yieldtoday":9},
			{"inverterSN":"A","uploadTime":"2026-03-04 12:05:00","acpower":1200,"yieldtoday":5.25}]}`,
			`"kWh":[0.1,0.2,0.25],"asset_id":["A","B","A"]`},
	})
}

func TestSpellingsGiveTheSameRecords(t *testing.T) {
	const clean = "timestamp,active_power_kw,turbine_state\n2026-03-04 12:00,1200.6,2\n2026-03-04 12:10,0,1\n"
	var samples []sample
	for name, payload := range map[string]string{
		"clean":          clean,
		"BOM and CRLF":   "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"upper case":     strings.ToUpper(clean),
		"padding":        strings.ReplaceAll(clean, ",", " , "),
		"worded header":  strings.Replace(clean, "active_power_kw", `"Active Power (kW)"`, 1),
		"blank rows":     "\n" + strings.ReplaceAll(clean, "\n", "\n\n,,\n"),
		"tabs":           strings.ReplaceAll(clean, ",", "\t"),
		"decimal commas": strings.NewReplacer(",", ";", ".", ",").Replace(clean),
		"decimal status": strings.Replace(clean, ",2\n", ",2.0\n", 1),
	} {
		samples = append(samples, sample{name, "vestas", payload, `"kWh":[200.1,0],"error_type":["normal","standby"],"error_code":["2","1"]`})
	}
	check(t, samples)
}

func TestOneUnreadableRowKeepsTheOriginal(t *testing.T) {
	const good = "timestamp,power,state\n2026-03-04 12:00,12,512\n"
	const point = `{"end_at":1772625600,"wh_del":5}`
	samples := []sample{
		{"no value while stopped", "huawei", good + "2026-03-04 12:05,,769", `"kWh":[1,0]`},
		{"no value while running", "huawei", good + "2026-03-04 12:05,,512", ""},
		{"title", "huawei", "Plant 7\n" + good, ""},
		{"total", "huawei", good + "Total,12,", ""},
		{"short row", "huawei", good + "2026-03-04 12:05,12", ""},
		{"another unit", "huawei", strings.Replace(good, "power", "Active Power(W)", 1), ""},
		{"repeated column", "huawei", "time,power,Power\n2026-03-04 12:00,1,2", ""},
		{"thousands or decimals", "huawei", "time;power\n2026-03-04 12:00;1.250", ""},
		{"sentinel", "byd", "time,charge_power,soc\n2026-03-04 12:00,4,65535", ""},
		{"noise", "byd", "time,charge_power,soc\n2026-03-04 12:00,4,100.4", `"soc":[100]`},
		{"blank register", "eskom-amr", "Date,Import,Export\n2026-03-04,,3", ""},
		{"a meter's columns", "eskom", "Meter,Date,Import,Export\n7,2026-03-04,5,3", ""},
		{"row is no object", "enphase", "[" + point + ",7]", ""},
		{"value is no scalar", "enphase", `{"end_at":1772625600,"wh_del":[5]}`, ""},
		{"two replies", "enphase", point + "\n" + point, ""},
		{"cut short", "enphase", "[" + point + ",", ""},
		{"unknown unit", "fimer", `{"series":[{"date":"2026-03-04","energy":1,"unit":"J"}]}`, ""},
		{"value renamed", "solaredge", `{"energy":{"values":[{"date":"2026-03-04","value":1},{"date":"2026-03-05","val":1}]}}`, ""},
		{"two machines", "terraco", "timestamp,A.kW,B.kW\n2026-03-04 12:00,6,6", ""},
	}
	for _, value := range []string{"N/A", "NaN", "Inf", "-", "0x1p4", "1_0", "1e999", `"1,5"`, "1 200", "12 kW", "true"} {
		samples = append(samples, sample{value, "huawei", good + "2026-03-04 12:05," + value + ",769", ""})
	}
	check(t, samples)
}

func TestAFailureNamesItsCause(t *testing.T) {
	for row, want := range map[string]string{
		"2026-03-04 12:05,N/A": `row 2: "N/A" is not a decimal number`,
		"04/03/2026 12:05,1":   `row 2: the time "04/03/2026 12:05" is neither`,
		",1":                   "row 2: it has no time",
		"2026-03-04 12:05":     "line 3 has 1 cells, and the header has 2",
	} {
		if _, err := Normalize("huawei", "time,power\n2026-03-04 12:00,1\n"+row); !strings.HasPrefix(fmt.Sprint(err), want) {
			t.Errorf("%s: %v", row, err)
		}
	}
}

func rowsOf(n int) string {
	var b strings.Builder
	b.WriteString("end_at,wh_del\n")
	for i := range n {
		fmt.Fprintf(&b, "%d,1\n", 1772625600+i*300)
	}
	return b.String()
}

func TestLimits(t *testing.T) {
	if out, _ := Normalize("enphase", rowsOf(maxRecords)); strings.Count(out, "timestamp") != maxRecords {
		t.Error("the most records allowed did not convert")
	}
	check(t, []sample{
		{"records", "enphase", rowsOf(maxRecords + 1), ""},
		{"bytes", "enphase", rowsOf(1) + strings.Repeat("\n", maxPayload), ""},
		{"values", "enphase", `{"end_at":1772625600,"wh_del":5,"x":[0` + strings.Repeat(",0", maxValues) + "]}", ""},
		{"text", "huawei", "time,power,state\n2026-03-04,1," + strings.Repeat("x", maxText+1), ""},
		{"nesting", "enphase", strings.Repeat("[", 20_000), ""},
	})
}

func FuzzNormalize(f *testing.F) {
	for _, s := range append(formats(), faults()...) {
		f.Add(s.vendor, s.payload)
	}
	f.Fuzz(func(t *testing.T, vendor, payload string) {
		records := decode(t, vendor, payload)
		for _, r := range records {
			kWh, ok := r["kWh"].(float64)
			_, err := time.Parse(time.RFC3339, r["timestamp"].(string))
			if !ok || kWh < 0 && r["direction"] != "net" || err != nil || r["error_type"] == "" {
				t.Fatalf("not an ODS-E record: %v", r)
			}
		}
	})
}
