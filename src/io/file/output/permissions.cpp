#include "io/file/output/permissions.hpp"

#include <linux/limits.h>
#include <sys/xattr.h>

#include <cerrno>
#include <string>

namespace clfit::io {

int copy_permissions(const std::filesystem::path& model, const Descriptor& file) {
  struct stat old {};
  if (::stat(model.c_str(), &old) != 0) return 0;
  // Only root may keep another's ownership, and some file systems have no modes: neither is a failure.
  const bool keeps_group =
      ::fchown(file.number(), old.st_uid, old.st_gid) == 0 || ::fchown(file.number(), -1, old.st_gid) == 0;
  mode_t mode = old.st_mode & ACCESSPERMS;
  if (!keeps_group) {
    const mode_t allowed_to_both = (mode >> 3U) & mode & S_IRWXO;
    mode = (mode & S_IRWXU) | allowed_to_both << 3U | allowed_to_both;
  }
  std::string value(XATTR_SIZE_MAX, '\0');
  const auto copy_attribute = [&](const char* name) {
    const ssize_t size_bytes = ::getxattr(model.c_str(), name, value.data(), value.size());
    return size_bytes < 0 || ::fsetxattr(file.number(), name, value.data(), size_bytes, 0) == 0;
  };
  // A new file inherits its folder's default access control list, which the old one may not have had.
  constexpr const char* posix_list = "system.posix_acl_access";
  ::fremovexattr(file.number(), posix_list);
  if (!copy_attribute(posix_list)) return errno;
  ::fchmod(file.number(), mode);
  // NFS rewrites its list when the mode is set, so that list comes last.
  if (keeps_group && !copy_attribute("system.nfs4_acl")) return errno;
  // The security policy decides whether a label may be carried over.
  copy_attribute("security.selinux");
  return 0;
}

}  // namespace clfit::io
