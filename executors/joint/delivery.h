#ifndef TRIBUTARY_EXECUTORS_JOINT_DELIVERY_H_
#define TRIBUTARY_EXECUTORS_JOINT_DELIVERY_H_

#include "compiler/ir/type.h"
#include "data/catalog.h"
#include "executors/context.h"
#include "executors/executable.h"
#include "executors/value.h"

// What is revealed to one party goes into its own folder, and nowhere else.
namespace tributary {

// Whether the program reveals a value to a party, by name, that has its dataset in `catalog`.
bool RevealsToHolderOf(const Executable& executable, const Catalog& catalog);

// These two throw an Error.
void CheckCanDeliver(const Context& context);

// Writes CLIENT/ENTRY[-roundR][-NUMBER].json, which is on the disk when this returns. `type` must
// be a placed type.
void Deliver(const Value& value, const ir::Type& type, int number, const Context& context);

}  // namespace tributary

#endif  // TRIBUTARY_EXECUTORS_JOINT_DELIVERY_H_
