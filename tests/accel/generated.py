"""Writes the files of an HLS tool for a made-up kernel, in the forms that the tools give them."""

import zipfile
from xml.sax.saxutils import quoteattr

RANGE = [(f"{value}_{axis}", 32) for value in ("group_id", "global_offset") for axis in "xyz"]


def placed(ports):
    """Each (name, bits) with its offset."""
    offset = 0x10
    for name, bits in ports:
        yield name, bits, offset
        offset += 4 * -(-bits // 32) + 4


def listing(ports, control):
    """The comments that list an interface's registers. `control` is "hs", "chain" or None."""
    lines = ["0x00 : Control signals", "  bit 0 - ap_start (Read/Write)"] if control else ["0x00 : reserved"]
    lines += ["  bit 4 - ap_continue (Read/Write)"] * (control == "chain")
    for name, bits, offset in placed(ports):
        for low in range(0, bits, 32):
            high = min(bits, low + 32) - 1
            lines.append(f"{offset + low // 8:#04x} : Data signal of {name}")
            lines.append(f"  bit {high - low}~0 - {name}[{high}:{low}] (Read/Write)")
    return "".join(f"// {line}\n" for line in lines)


def header(kernel, ports, control="hs", bundle="control"):
    prefix = f"X{kernel}_{bundle}".upper()
    text = f"// {bundle}\n{listing(ports, control)}"
    text += f"#define {prefix}_ADDR_AP_CTRL 0x00\n" * bool(control)
    for name, bits, offset in placed(ports):
        text += f"#define {prefix}_ADDR_{name.upper()}_DATA {offset:#x}\n"
        text += f"#define {prefix}_BITS_{name.upper()}_DATA {bits}\n"
    return text


def control_module(kernel, ports, control="hs", bundle="control"):
    constants = "".join(
        f"  ADDR_{name.upper()}_DATA_{word} = 8'h{offset + 4 * word:02x},\n"
        for name, bits, offset in placed(ports)
        for word in range(-(-bits // 32))
    )
    body = f"{listing(ports, control)}localparam\n{constants}  ADDR_BITS = 8;\n"
    return f"module {kernel}_{bundle}_s_axi\n#(parameter WIDTH = 8)();\n{body}endmodule\n"


def arg(name, number, offset, size, type_name, **others):
    fields = {"name": name, "addressQualifier": int(type_name.endswith("*")), "id": number, "size": hex(size)}
    fields |= {"offset": hex(offset), "hostOffset": "0x0", "hostSize": hex(size), "type": type_name} | others
    return "<arg " + " ".join(f"{key}={quoteattr(str(value))}" for key, value in fields.items()) + "/>\n"


def kernel_element(name, args, language="c", attributes="", local_size=(1, 1, 1)):
    return (
        f'<kernel name="{name}" language="{language}" {attributes}>\n'
        '<ports><port name="S_AXI_CONTROL" mode="slave" portType="addressable"/></ports>\n'
        f"<args>\n{''.join(args)}</args>\n"
        '<compileWorkGroupSize x="{}" y="{}" z="{}"/>\n</kernel>\n'.format(*local_size)
    )


def kernel_xml(*elements):
    return f'<?xml version="1.0" encoding="UTF-8"?>\n<root versionMajor="1">\n{"".join(elements)}</root>\n'


def write_folder(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


def write_archive(path, files, compression=zipfile.ZIP_DEFLATED):
    with zipfile.ZipFile(path, "w", compression) as archive:
        for name, text in files.items():
            archive.writestr(name, text)
