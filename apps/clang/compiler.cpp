#include "clang/compiler.hpp"

#include <clang/Basic/Version.h>
#include <clang/Lex/Lexer.h>
#include <llvm/Support/VirtualFileSystem.h>

namespace clfit::parser {
namespace {

namespace vfs = llvm::vfs;

vfs::Status status_of(const llvm::Twine& path, llvm::sys::fs::UniqueID id, std::size_t size_bytes,
                      llvm::sys::fs::file_type type) {
  return {path, id, {}, 0, 0, size_bytes, type, llvm::sys::fs::all_read};
}

class TextFile : public vfs::File {
 public:
  TextFile(std::string path, const std::string& text) : path_(std::move(path)), text_(text) {}

  llvm::ErrorOr<vfs::Status> status() override {
    return status_of(path_, {0, reinterpret_cast<std::uintptr_t>(&text_)}, text_.size(),
                     llvm::sys::fs::file_type::regular_file);
  }
  llvm::ErrorOr<std::unique_ptr<llvm::MemoryBuffer>> getBuffer(const llvm::Twine& /*name*/,
                                                               std::int64_t /*size*/, bool /*terminated*/,
                                                               bool /*is_volatile*/) override {
    return llvm::MemoryBuffer::getMemBuffer(text_, path_);
  }
  std::error_code close() override { return {}; }

 private:
  std::string path_;
  const std::string& text_;
};

/// Clang opens each file that it looks for, and asks only for the status of folders. All of those exist.
class TextFiles : public vfs::ProxyFileSystem {
 public:
  explicit TextFiles(ReadFile read)
      : ProxyFileSystem(llvm::makeIntrusiveRefCnt<vfs::InMemoryFileSystem>()), read_(std::move(read)) {}

  llvm::ErrorOr<vfs::Status> status(const llvm::Twine& path) override {
    return status_of(path, {1, ++folder_count_}, 0, llvm::sys::fs::file_type::directory_file);
  }
  llvm::ErrorOr<std::unique_ptr<vfs::File>> openFileForRead(const llvm::Twine& path) override {
    const std::string* text = read_(path.str());
    if (text == nullptr) return std::make_error_code(std::errc::no_such_file_or_directory);
    return std::make_unique<TextFile>(path.str(), *text);
  }

 private:
  ReadFile read_;
  std::uint64_t folder_count_ = 0;
};

class ErrorListener : public clang::DiagnosticConsumer {
 public:
  explicit ErrorListener(std::function<void(const CompilerError&)> on_error)
      : on_error_(std::move(on_error)) {}

  void HandleDiagnostic(clang::DiagnosticsEngine::Level level, const clang::Diagnostic& diagnostic) override {
    if (level < clang::DiagnosticsEngine::Error) return;
    llvm::SmallString<128> message;
    diagnostic.FormatDiagnostic(message);
    CompilerError error{.id = diagnostic.getID(), .message = message.str().str()};
    if (diagnostic.getNumArgs() > 0 && diagnostic.getArgKind(0) == clang::DiagnosticsEngine::ak_std_string)
      error.subject = diagnostic.getArgStdStr(0);
    if (diagnostic.hasSourceManager() && diagnostic.getLocation().isValid()) {
      const clang::SourceManager& sources = diagnostic.getSourceManager();
      error.where = where_is(sources, diagnostic.getLocation());
      const clang::SourceLocation start = sources.getFileLoc(diagnostic.getLocation());
      error.token = clang::Lexer::getSourceText(clang::CharSourceRange::getTokenRange(start), sources, {});
    }
    on_error_(error);
  }

 private:
  std::function<void(const CompilerError&)> on_error_;
};

}  // namespace

void run_clang(clang::FrontendAction& action, const std::vector<std::string>& arguments, ReadFile read,
               std::function<void(const CompilerError&)> on_error) {
  std::vector<const char*> words{"-x",
                                 "cl",
                                 "-nostdsysteminc",
                                 "-nobuiltininc",
                                 "-Wno-everything",
                                 "-fno-spell-checking",
                                 "-fno-caret-diagnostics"};
  for (const std::string& argument : arguments) words.push_back(argument.c_str());
  ErrorListener listener(std::move(on_error));
  const auto files = llvm::makeIntrusiveRefCnt<TextFiles>(std::move(read));
  clang::CompilerInstance compiler;
  const auto create_diagnostics = [&] {
#if CLANG_VERSION_MAJOR == 20 || CLANG_VERSION_MAJOR == 21
    compiler.createDiagnostics(*files, &listener, false);
#else
    compiler.createDiagnostics(&listener, false);
#endif
  };
#if CLANG_VERSION_MAJOR >= 22
  compiler.setVirtualFileSystem(files);
#endif
  create_diagnostics();
  if (!clang::CompilerInvocation::CreateFromArgs(compiler.getInvocation(), words, compiler.getDiagnostics()))
    return;
  create_diagnostics();  // The arguments have changed their options.
#if CLANG_VERSION_MAJOR >= 22
  compiler.createFileManager();
#else
  compiler.createFileManager(files);
#endif
  compiler.ExecuteAction(action);
}

std::string where_is(const clang::SourceManager& sources, clang::SourceLocation location) {
  const clang::PresumedLoc place = sources.getPresumedLoc(sources.getFileLoc(location));
  return place.isValid() ? std::string(place.getFilename()) + ':' + std::to_string(place.getLine()) : "";
}

}  // namespace clfit::parser
