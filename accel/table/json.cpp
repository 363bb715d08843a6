#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <set>

#include "accel/table/table.hpp"
#include "base/text.hpp"
#include "io/file/input.hpp"
#include "io/json/strict_json.hpp"

namespace clfit::accel {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* table_format = "clfit-unit-table";
constexpr std::uint64_t table_file_version = 1;

/// A value with its place in the file. An object remembers which keys were asked for.
class Node {
 public:
  Node(const Json& json, std::string path, const std::string& source_name)
      : json_(json), path_(std::move(path)), source_name_(source_name) {}

  std::optional<Node> find(const std::string& key) {
    expect(json_.is_object(), "an object");
    known_keys_.insert(key);
    const auto found = json_.find(key);
    if (found == json_.end()) return std::nullopt;
    return Node(*found, path_.empty() ? key : path_ + "." + key, source_name_);
  }

  Node at(const std::string& key) {
    std::optional<Node> found = find(key);
    if (!found) refuse_table(source_name_, fmt::format("{} has no \"{}\"", name(), key), "add it.");
    return *found;
  }

  /// Leaves `target` as it is if the key is absent.
  template <class Target>
  void read(const std::string& key, Target& target) {
    const std::optional<Node> found = find(key);
    if (!found) return;
    if constexpr (std::is_same_v<Target, bool>) {
      found->expect(found->json_.is_boolean(), "true or false");
      target = found->json_.get<bool>();
    } else if (key.ends_with("_bytes") && found->json_.is_string() && !parse_address(found->text())) {
      target = parse_bytes(found->text(), found->path_ + " in " + source_name_);
    } else {
      target = found->number();
    }
  }

  void refuse_other_keys() const {
    for (const auto& item : json_.items()) {
      if (known_keys_.contains(item.key())) continue;
      refuse_table(source_name_, fmt::format("{} has the unknown key {}", name(), io::excerpt(item.key())),
                   fmt::format("use one of {}.", fmt::join(known_keys_, ", ")));
    }
  }

  [[nodiscard]] std::vector<Node> elements() const {
    expect(json_.is_array(), "a list");
    std::vector<Node> nodes;
    for (const Json& element : json_) {
      nodes.emplace_back(element, fmt::format("{}[{}]", path_, nodes.size()), source_name_);
    }
    return nodes;
  }

  [[nodiscard]] std::string text() const {
    expect(json_.is_string(), "a string");
    return json_.get<std::string>();
  }

  [[nodiscard]] std::uint64_t number() const {
    if (json_.is_number_unsigned()) return json_.get<std::uint64_t>();
    const auto parsed = json_.is_string() ? parse_address(text()) : std::nullopt;
    expect(parsed.has_value(), R"(a whole number, such as 64 or "0x40")");
    return parsed.value_or(0);
  }

  void expect(bool holds, std::string_view kind) const {
    if (holds) return;
    refuse_table(source_name_,
                 fmt::format("{} is {}", name(), io::excerpt(json_.is_string() ? text() : json_.dump())),
                 fmt::format("make it {}.", kind));
  }

 private:
  [[nodiscard]] std::string name() const { return path_.empty() ? "the table" : path_; }

  const Json& json_;
  std::string path_;
  const std::string& source_name_;
  std::set<std::string> known_keys_;
};

void read_board(Node node, BoardSettings& board) {
  node.read("address", board.address);
  node.read("scheduler_address", board.scheduler_address);
  node.read("data_offset", board.data_offset);
  node.read("data_bytes", board.data_bytes);
  node.read("unit_data_address", board.unit_data_address);
  node.read("external_address", board.external_address);
  node.read("external_bytes", board.external_bytes);
  node.read("unit_external_address", board.unit_external_address);
  node.read("absolute_addresses", board.absolute_addresses);
  node.read("pointer_bytes", board.pointer_bytes);
  node.read("argument_stride", board.argument_stride);
  node.read("queue_slots", board.queue_slots);
  node.read("clock_hertz", board.clock_hertz);
  node.read("timeout_cycles", board.timeout_cycles);
  node.refuse_other_keys();
}

/// Refuses offset 0, which the firmware would read as "no register". A file says that by leaving the key out.
void read_register(Node& node, const std::string& key, std::uint64_t& offset) {
  if (const std::optional<Node> found = node.find(key)) {
    offset = found->number();
    found->expect(offset != 0, "an offset from 0x10 on, or leave it out");
  }
}

TableArgument read_argument(Node& node) {
  TableArgument argument{.name = node.at("name").text(), .type = node.at("type").text()};
  node.read("bytes", argument.scalar_bytes);
  read_register(node, "register", argument.register_offset);
  node.read("bits", argument.register_bits);
  node.refuse_other_keys();
  return argument;
}

TableKernel read_kernel(Node& node) {
  TableKernel kernel{.name = node.at("name").text(), .id = node.at("id").number()};
  const Node protocol = node.at("protocol");
  const std::string spelled = lower_case(protocol.text());
  if (spelled == protocol_name(Protocol::ap_ctrl_chain)) kernel.protocol = Protocol::ap_ctrl_chain;
  protocol.expect(spelled == protocol_name(kernel.protocol), "ap_ctrl_hs or ap_ctrl_chain");
  node.read("built_in", kernel.built_in);
  node.read("whole_range", kernel.whole_range);
  node.read("second_interface", kernel.second_interface_offset);
  if (const std::optional<Node> local = node.find("local_size")) {
    const std::vector<Node> sizes = local->elements();
    local->expect(sizes.size() == 3, "a list of three sizes");
    std::ranges::transform(sizes, kernel.required_local_size.begin(), &Node::number);
  }
  node.read("local_size_unknown", kernel.is_local_size_unknown);
  // The size may be added without removing that mark.
  if (kernel.required_local_size[0] != 0) kernel.is_local_size_unknown = false;
  if (std::optional<Node> registers = node.find("range_registers")) {
    for (std::size_t index = 0; index < kernel.range_registers.size(); ++index) {
      read_register(*registers, range_value_name(index), kernel.range_registers.at(index));
    }
    registers->refuse_other_keys();
  }
  for (Node& argument : node.at("arguments").elements()) kernel.arguments.push_back(read_argument(argument));
  for (const Node& unit : node.at("units").elements()) kernel.unit_addresses.push_back(unit.number());
  node.refuse_other_keys();
  return kernel;
}

std::string hex(std::uint64_t value) { return fmt::format("{:#x}", value); }

Json board_json(const BoardSettings& board) {
  Json json{{"address", hex(board.address)},         {"data_offset", hex(board.data_offset)},
            {"data_bytes", hex(board.data_bytes)},   {"absolute_addresses", board.absolute_addresses},
            {"pointer_bytes", board.pointer_bytes},  {"argument_stride", board.argument_stride},
            {"queue_slots", board.queue_slots},      {"clock_hertz", board.clock_hertz},
            {"timeout_cycles", board.timeout_cycles}};
  if (board.scheduler_address) json["scheduler_address"] = hex(*board.scheduler_address);
  if (board.unit_data_address) json["unit_data_address"] = hex(*board.unit_data_address);
  if (board.unit_external_address) json["unit_external_address"] = hex(*board.unit_external_address);
  if (board.external_address != 0 || board.external_bytes != 0) {
    json["external_address"] = hex(board.external_address);
    json["external_bytes"] = hex(board.external_bytes);
  }
  return json;
}

Json kernel_json(const TableKernel& kernel) {
  Json json{{"name", kernel.name}, {"id", kernel.id}, {"protocol", protocol_name(kernel.protocol)}};
  if (kernel.built_in) json["built_in"] = true;
  if (kernel.whole_range) json["whole_range"] = true;
  if (kernel.second_interface_offset != 0) json["second_interface"] = hex(kernel.second_interface_offset);
  if (kernel.required_local_size[0] != 0) json["local_size"] = kernel.required_local_size;
  if (kernel.is_local_size_unknown) json["local_size_unknown"] = true;
  for (std::size_t index = 0; index < kernel.range_registers.size(); ++index) {
    const std::uint64_t offset = kernel.range_registers.at(index);
    if (offset != 0) json["range_registers"][range_value_name(index)] = hex(offset);
  }
  json["arguments"] = Json::array();
  for (const TableArgument& argument : kernel.arguments) {
    Json& entry = json["arguments"].emplace_back(Json{{"name", argument.name}, {"type", argument.type}});
    if (!argument.is_buffer()) entry["bytes"] = argument.scalar_bytes;
    if (argument.register_offset == 0) continue;
    entry["register"] = hex(argument.register_offset);
    entry["bits"] = argument.register_bits;
  }
  for (const std::uint64_t address : kernel.unit_addresses) json["units"].push_back(hex(address));
  return json;
}

}  // namespace

HostUnitTable parse_table(std::string_view json, const std::string& source_name) {
  const Json parsed = io::parse_strict_json(
      {source_name}, json, FindingId::bad_unit_table,
      R"(clfit accel table writes a unit table from an HLS header. In it, hexadecimal numbers need quotes: "0x40".)");
  Node root(parsed, "", source_name);
  const Node format = root.at("format");
  format.expect(format.text() == table_format, table_format);
  if (const std::uint64_t version = root.at("version").number(); version != table_file_version) {
    refuse_table(source_name,
                 fmt::format("the table is of version {}, and this clfit reads version {}", version,
                             table_file_version),
                 "use the clfit that wrote it, or a later one.");
  }
  HostUnitTable table{.source_name = source_name};
  if (const std::optional<Node> board = root.find("board")) read_board(*board, table.board);
  for (Node& kernel : root.at("kernels").elements()) table.kernels.push_back(read_kernel(kernel));
  root.refuse_other_keys();
  check_table(table);
  return table;
}

HostUnitTable read_table(const std::string& path) { return parse_table(io::read_file(path), path); }

void set_board_setting(BoardSettings& board, const std::string& setting) {
  const std::size_t equals = std::min(setting.find('='), setting.size());
  const std::string text = setting.substr(std::min(equals + 1, setting.size()));
  // "true" and "1e8" are JSON already; "0x40" and "1MiB" are strings there.
  Json value = Json::parse(text, nullptr, /*allow_exceptions=*/false);
  io::make_unsigned_if_whole(value);
  const Json settings{
      {setting.substr(0, equals), value.is_number() || value.is_boolean() ? value : Json(text)}};
  const std::string source_name = "--board";
  read_board(Node(settings, "board", source_name), board);
}

std::string table_json(const HostUnitTable& table) {
  check_table(table);
  Json json{{"format", table_format}, {"version", table_file_version}, {"board", board_json(table.board)}};
  for (const TableKernel& kernel : table.kernels) json["kernels"].push_back(kernel_json(kernel));
  return json.dump(2) + "\n";
}

}  // namespace clfit::accel
