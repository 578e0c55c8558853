import decimal, json, struct, sys
import pyarrow as pa

decimal.getcontext().prec = 200


def exact(value):
    """Spells a value as the Go function of the same name does."""
    t = value.type
    if not value.is_valid:
        return None
    if pa.types.is_map(t):
        return [[exact(entry[0]), exact(entry[1])] for entry in value.values]
    if pa.types.is_list(t):
        return [exact(element) for element in value.values]
    if pa.types.is_struct(t):
        return [exact(value[i]) for i in range(t.num_fields)]
    if pa.types.is_date(t):
        return str(value.value)
    if pa.types.is_temporal(t):
        micros, nanos = divmod(value.value * {"s": 10**9, "ms": 10**6, "us": 10**3, "ns": 1}[t.unit], 1000)
        return str(micros) + (f"+{nanos}ns" if nanos else "")
    value = value.as_py()
    if isinstance(value, float):
        return "NaN" if value != value else struct.pack(">d", value).hex()
    if isinstance(value, bytes):
        return value.hex()
    if isinstance(value, decimal.Decimal):
        return format(value, "f")
    return value if isinstance(value, (bool, str)) else str(value)


def dump(table):
    json.dump({name: [exact(v) for v in column] for name, column in zip(table.column_names, table.columns)}, sys.stdout)


path = sys.argv[1]
