package odse

import (
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"
)

// A record is one interval of one asset.
type record struct {
	Timestamp     string `json:"timestamp"`
	KWh           number `json:"kWh"`
	ErrorType     health `json:"error_type"`
	ErrorCode     string `json:"error_code,omitzero"`
	Direction     string `json:"direction,omitzero"`
	KVArh         number `json:"kVArh,omitzero"`
	KVA           number `json:"kVA,omitzero"`
	PF            number `json:"PF,omitzero"`
	BillingStatus string `json:"billing_status,omitzero"`

	SOC            number `json:"soc,omitzero"`
	SOH            number `json:"soh,omitzero"`
	ChargeKWh      number `json:"charge_kWh,omitzero"`
	DischargeKWh   number `json:"discharge_kWh,omitzero"`
	CycleCount     number `json:"cycle_count,omitzero"`
	CellTempMin    number `json:"cell_temp_min_c,omitzero"`
	CellTempMax    number `json:"cell_temp_max_c,omitzero"`
	CellVoltageMin number `json:"cell_voltage_min_v,omitzero"`
	CellVoltageMax number `json:"cell_voltage_max_v,omitzero"`
	DispatchMode   string `json:"dispatch_mode,omitzero"`

	WindSpeed        number `json:"wind_speed_ms,omitzero"`
	RotorRPM         number `json:"rotor_rpm,omitzero"`
	BladePitch       number `json:"blade_pitch_deg,omitzero"`
	NacelleDirection number `json:"nacelle_direction_deg,omitzero"`

	// ODS-E's schema has no place for the rest. Dropping them would lose readings,
	// and leave one asset's records indistinguishable from another's.
	AssetID      string    `json:"asset_id,omitzero"`
	KW           number    `json:"kW,omitzero"`
	KVAr         number    `json:"kVAr,omitzero"`
	KWhToday     number    `json:"kWh_today,omitzero"`
	KWhLifetime  number    `json:"kWh_lifetime,omitzero"`
	KWhImport    number    `json:"kWh_import,omitzero"`
	KWhExport    number    `json:"kWh_export,omitzero"`
	VoltageAC    number    `json:"voltage_ac,omitzero"`
	CurrentAC    number    `json:"current_ac,omitzero"`
	VoltageDC    number    `json:"voltage_dc,omitzero"`
	CurrentDC    number    `json:"current_dc,omitzero"`
	Frequency    number    `json:"frequency,omitzero"`
	Temperature  number    `json:"temperature,omitzero"`
	OEMErrorCode string    `json:"oem_error_code,omitzero"`
	OEMReference reference `json:"oem_reference,omitzero"`
}

type reference struct {
	MeterNumber string `json:"meter_number"`
	Protocol    string `json:"protocol"`
}

// A health is a value of error_type.
type health string

const (
	normal   health = "normal"
	warning  health = "warning"
	critical health = "critical"
	fault    health = "fault"
	offline  health = "offline"
	standby  health = "standby"
	unknown  health = "unknown"
)

// conform brings r within the schema's ranges. A reading just outside its range is a
// sensor's noise; one far outside is a sentinel or in another unit, and an error.
func (r *record) conform() error {
	if r.ErrorType == "" {
		r.ErrorType = unknown
	}
	if !r.KWh.present && (r.ErrorType == normal || r.ErrorType == warning) {
		return errors.New("a running device has no reading, and 0 kWh would be untrue")
	}
	if r.Direction != "net" {
		r.KWh.value = max(r.KWh.value, 0)
	}
	r.PF.value = math.Abs(r.PF.value) // the sign says only whether the current leads or lags
	for _, limit := range []struct {
		top, noise float64
		of         []*number
	}{
		{1, 0.05, []*number{&r.PF}},
		{100, 5, []*number{&r.SOC, &r.SOH}},
		{360, 1, []*number{&r.NacelleDirection}},
		{math.MaxFloat64, 0.5, []*number{&r.KVA, &r.WindSpeed, &r.RotorRPM, &r.CellVoltageMin, &r.CellVoltageMax}},
		{math.MaxFloat64, 0, []*number{&r.ChargeKWh, &r.DischargeKWh, &r.CycleCount, &r.KWhImport, &r.KWhExport}},
	} {
		for _, n := range limit.of {
			if n.value < -limit.noise || n.value > limit.top+limit.noise {
				return fmt.Errorf("%v is out of range", n.value)
			}
			n.value = min(max(n.value, 0), limit.top)
		}
	}
	return nil
}

// A number is a reading that may be missing, and then counts as 0.
type number struct {
	value   float64
	present bool
}

func some(v float64) number { return number{v, true} }

func (n number) times(k float64) number { return number{n.value * k, n.present} }
func (n number) kilo() number           { return number{n.value / 1000, n.present} }
func (n number) plus(m number) number   { return number{n.value + m.value, n.present || m.present} }
func (n number) minus(m number) number  { return n.plus(m.times(-1)) }
func (n number) positive() number       { return number{max(n.value, 0), n.present} }

func (n number) or(m number) number {
	if n.present {
		return n
	}
	return m
}

// powerFactor is active over apparent power.
func powerFactor(kW, kVA number) number {
	if !kW.present || kVA.value <= 0 {
		return number{}
	}
	return some(min(max(kW.value/kVA.value, 0), 1))
}

// IsZero makes omitzero leave out a missing reading, and keep a reading of 0.
func (n number) IsZero() bool { return !n.present }

// MarshalJSONTo writes 12 significant digits, so that 100.6 − 100 is 0.6. Infinity and
// NaN are not JSON, so the encoder refuses them.
func (n number) MarshalJSONTo(enc *jsontext.Encoder) error {
	if n.value == 0 { // and never −0
		return enc.WriteToken(jsontext.Int(0))
	}
	return enc.WriteValue(strconv.AppendFloat(enc.AvailableBuffer(), n.value, 'g', 12, 64))
}
