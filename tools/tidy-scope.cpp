// A plug-in for clang-tidy, which tools/tidy builds. It keeps the checks out of the namespaces of system headers.
//
// clang-tidy 19 runs every check over all of the standard library, and over each instantiation of its templates, and
// then drops what it found there. That is most of its time.
//
// It also keeps them out of a precompiled header, but for the functions that the unit instantiates from it.
#include <clang/AST/ASTConsumer.h>
#include <clang/AST/ASTContext.h>
#include <clang/Analysis/CallGraph.h>
#include <clang/Basic/SourceManager.h>
#include <clang/Frontend/FrontendPluginRegistry.h>
#include <llvm/ADT/SCCIterator.h>

#include <memory>
#include <string>
#include <vector>

namespace {

bool is_in_system_header(const clang::Decl& declared) {
  return declared.getASTContext().getSourceManager().isInSystemHeader(declared.getLocation());
}

/// misc-no-recursion has to see a cycle whole, even where it leads through a function such as std::for_each.
void add_cycles(const std::vector<clang::Decl*>& all, std::vector<clang::Decl*>& scope) {
  clang::CallGraph calls;
  for (clang::Decl* declared : all) calls.addToCallGraph(declared);
  for (auto component = llvm::scc_begin(&calls); !component.isAtEnd(); ++component) {
    std::vector<clang::Decl*> foreign;
    for (const clang::CallGraphNode* node : *component) {
      if (node->getDecl() != nullptr && is_in_system_header(*node->getDecl())) foreign.push_back(node->getDefinition());
    }
    if (foreign.size() != component->size()) scope.insert(scope.end(), foreign.begin(), foreign.end());
  }
}

struct narrow_scope : clang::ASTConsumer {
  std::vector<clang::Decl*> all;  // that this unit has declared or instantiated

  void HandleInterestingDecl(clang::DeclGroupRef /*from_precompiled_header*/) override {}

  bool HandleTopLevelDecl(clang::DeclGroupRef group) override {
    for (clang::Decl* declared : group) {
      const auto* function = llvm::dyn_cast<clang::FunctionDecl>(declared);
      const clang::Decl* pattern = function != nullptr ? function->getTemplateInstantiationPattern() : nullptr;
      if (pattern != nullptr && pattern->isFromASTFile()) all.push_back(declared);
    }
    return true;
  }

  void HandleTranslationUnit(clang::ASTContext& unit) override {
    std::vector<clang::Decl*> scope = all;
    std::erase_if(scope, [](const clang::Decl* declared) { return is_in_system_header(*declared); });
    for (clang::Decl* declared : unit.getTranslationUnitDecl()->noload_decls()) {
      if (declared->isFromASTFile()) continue;
      all.push_back(declared);
      // The system's global names stay, since some checks compare other names with them.
      if (!llvm::isa<clang::NamespaceDecl>(declared) || !is_in_system_header(*declared)) scope.push_back(declared);
    }
    add_cycles(all, scope);
    unit.setTraversalScope(scope);
  }
};

struct action : clang::PluginASTAction {
  std::unique_ptr<clang::ASTConsumer> CreateASTConsumer(clang::CompilerInstance& /*compiler*/,
                                                        llvm::StringRef /*file*/) override {
    return std::make_unique<narrow_scope>();
  }
  bool ParseArgs(const clang::CompilerInstance& /*compiler*/, const std::vector<std::string>& /*arguments*/) override {
    return true;
  }
  ActionType getActionType() override { return AddBeforeMainAction; }
};

const clang::FrontendPluginRegistry::Add<action> registered("tidy-scope", "Skips the namespaces of system headers");

}  // namespace
